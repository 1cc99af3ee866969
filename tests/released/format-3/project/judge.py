def is_right(item, answer):
    return answer == item["label"]


def prefer(item, first, second):
    return "tie" if first == second else "first" if first == item["label"] else "second"
