"""The instrument: a hit is an answer that holds the right tool's name."""


def hit(item: dict[str, str], answer: list[str]) -> dict[str, bool]:
    return {"success_at_5": item["tool"] in answer, "no_hits": not answer}
