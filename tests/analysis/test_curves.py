import pytest

from benchledger.analysis.analyse import analyse
from benchledger.analysis.curves import curves
from tests.support.rounds import round_of, scored

TIME = {"x": {"unit": "ms"}}
WORKERS = (128, 2, 32, 8)


def workloads(time, name="w{}", **columns):
    return [
        {"item": name.format(n), "workers": str(n), "x": time(n) * (1 + trial / 100), **columns}
        for n in WORKERS
        for trial in range(8)
    ]


def analysed(*runs, **keys):
    round_ = round_of(*runs, **keys)
    analysis = analyse(round_)
    return analysis, curves(round_.experiment, analysis.results)


def test_workloads_lie_along_the_axis_and_cross_between_two_points():
    runs = ("a", workloads(lambda n: n)), ("b", workloads(lambda n: 16))
    analysis, (drawn,) = analysed(*runs, metrics=TIME, unit="trial", axis="workers")
    assert [r.slice["item"] for r in analysis.results[:4]] == ["w2", "w8", "w32", "w128"]
    assert [point.x for point in drawn.arms["b"]] == [2, 8, 32, 128]
    assert all(point.low < point.value < point.high for point in drawn.arms["a"])
    assert list(map(drawn.sentence, drawn.crossings)) == ["b overtakes a between workers 8 and 32."]


def test_slices_label_workloads_and_tell_their_curves_apart():
    def run(factor):
        jobs = ("read", "write")
        return [row for j in jobs for row in workloads(lambda n: factor * n, j + "{}", job=j)]

    keys = {"metrics": TIME, "unit": "trial", "axis": "workers", "tags": ["job"]}
    analysis, drawn = analysed(("a", run(1)), ("b", run(2)), **keys)
    results = {result.id: result for result in analysis.results}
    assert results["x/b/a[item=read8,workers=8]"].delta == results["x/b/a[item=read8]"].delta
    assert not drawn and "add the tag that tells them apart" in analysis.notes[0]
    analysis, drawn = analysed(("a", run(1)), ("b", run(2)), slices=["job"], **keys)
    assert [(each.slice, each.crossings) for each in drawn] == [
        ({"job": "read"}, ()),
        ({"job": "write"}, ()),
    ]
    assert not analysis.notes


@pytest.mark.parametrize(
    ("passes", "crossings"),
    [
        ((35, 21, 5), [(("-1", "10"), True)]),
        ((22, 21, 19), []),
        ((21, 19, 21), []),
    ],
)
def test_a_crossing_lies_between_leads_that_are_more_than_noise(passes, crossings):
    def run(counts):
        scores = [int(i < count) for count in counts for i in range(40)]
        return scored(scores, heat=lambda i: ("-1", "0.5", "10")[i // 40])

    _, (drawn,) = analysed(("a", run((20, 20, 20))), ("b", run(passes)), axis="heat")
    assert [(crossing.between, crossing.shown) for crossing in drawn.crossings] == crossings


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"slices": ["name"]}, "no slices by name: it has 201 values"),
        ({"slices": ["absent"]}, "no slices by absent"),
        ({"axis": "kind"}, "not numbers: even, odd"),
        ({"metrics": TIME, "average": {"over": "kind"}}, "weights only means"),
    ],
)
def test_a_key_that_can_do_nothing_says_so(keys, note):
    rows = scored([1] * 201, name=str, kind=lambda i: ("even", "odd")[i % 2])
    assert note in " ".join(analysed(("a", rows), **keys)[0].notes)
