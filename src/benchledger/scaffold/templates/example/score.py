"""The grader. After an edit here, the stored answers are graded again and nothing is rerun."""


def is_right(item, answer):
    return answer == item["word"]
