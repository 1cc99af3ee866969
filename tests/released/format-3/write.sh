#!/bin/sh
# Has the `bench` and `dvc` on the PATH write the project, in the empty folder $1.
set -eu
sh "$(dirname "$0")/../format-2/write.sh" "$1"
cd "$1"
export GIT_AUTHOR_NAME=Tests GIT_AUTHOR_EMAIL=tests@example.org
export GIT_COMMITTER_NAME=Tests GIT_COMMITTER_EMAIL=tests@example.org
commit() { git add --all && git commit --quiet --allow-empty -m Work; }
edit() { sed "$2" "$1" > edited && mv edited "$1"; }

awk 'BEGIN { for (n = 0; n < 40; n++)
  printf "{\"id\": \"m%03d\", \"n\": %d, \"label\": \"%s\"}\n", n, n, n % 2 ? "spam" : "ham" }
' > data/messages.jsonl
echo __pycache__/ >> .gitignore

cat > classify.py <<'END'
def classify(item, tenths, strict=False):
    """Made-up answers, of which an arm gets the tenths in its params right."""
    with open("calls.log", "a") as log:
        print("function", file=log)
    is_spam = (item["n"] % 2 == 1) == (item["n"] // 2 * 7 % 10 < tenths + strict)
    answer = "spam" if is_spam else "ham"
    score = is_spam / 2 + item["n"] / 100
    return {"answer": answer, "predicted": answer, "score": score, "finish_reason": "stop"}
END
cat > judge.py <<'END'
def is_right(item, answer):
    return answer == item["label"]


def prefer(item, first, second):
    return "tie" if first == second else "first" if first == item["label"] else "second"
END
for arm in old:3 new:9; do
  awk -v tenths="${arm#*:}" 'BEGIN { printf "{\"cases\": ["; for (n = 0; n < 30; n++)
    printf "%s{\"id\": \"c%d\", \"outcome\": \"%s\"}", n ? ", " : "", n, n % 10 < tenths ? "solved" : "stuck"
    print "]}" }' > "inputs/${arm%:*}.json"
done

cat > datasets.part <<'END'
  messages: {path: data/messages.jsonl, source: Made up., licence: Apache-2.0, private: false}
END
cat > experiments.part <<'END'
  filter:
    <<: &functions
      dataset: messages
      command: classify.py:classify
      model: none
      state: none
      concurrency: 2
    grade: judge.py:is_right
    arms:
      old: {params: {tenths: 4}}
      new: {params: {tenths: 9}}
    baseline: old
    metrics:
      correct: {better: higher, range: [0, 1]}
      f1: {formula: "f1(predicted, label)", positive: spam}
      auc: {formula: "auc(score, label)", positive: spam, chance: 0.5}
  grid:
    <<: *functions
    grade: judge.py:is_right
    matrix: {tenths: [3, 8], strict: [false, true]}
    metrics:
      correct: {better: higher, range: [0, 1]}
    publish: true
  duel:
    <<: *functions
    pairwise: judge.py:prefer
    arms:
      old: {params: {tenths: 2}}
      new: {params: {tenths: 9}}
    baseline: old
END
edit bench.yaml '/^datasets:/r datasets.part'
edit bench.yaml '/^experiments:/r experiments.part'
rm datasets.part experiments.part
bench pin
commit

for experiment in filter grid duel; do bench run $experiment; done
edit bench.yaml 's/^      old: {params: {tenths: 4}}/&\n      third: {params: {tenths: 6}}/'
commit
bench run filter --top-up
bench import cases old=inputs/old.json new=inputs/new.json --rows 'cases[]' --pass outcome=solved --model none

for experiment in filter duel; do bench new finding $experiment --from $experiment; done
bench new decision filter-on --from filter
edit ledger/decisions/filter-on.md 's/^status: .*/status: draft/'
edit README.md 's/ledger format 2/ledger format 3/'
bench sync
commit
dvc repro
commit
bench publish-gate
