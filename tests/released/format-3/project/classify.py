def classify(item, tenths, strict=False):
    """Made-up answers, of which an arm gets the tenths in its params right."""
    with open("calls.log", "a") as log:
        print("function", file=log)
    is_spam = (item["n"] % 2 == 1) == (item["n"] // 2 * 7 % 10 < tenths + strict)
    answer = "spam" if is_spam else "ham"
    score = is_spam / 2 + item["n"] / 100
    return {"answer": answer, "predicted": answer, "score": score, "finish_reason": "stop"}
