# Made-up answers, of which an arm gets the tenths in its params right.
echo "$BENCH_ARM" >> calls.log
grep -o '[abc][0-9][0-9][0-9]' "$BENCH_ITEMS" | awk -v tenths="$(echo "$BENCH_PARAMS" | tr -cd 0-9)" '
  BEGIN { print "item,answer,cost_usd" }
  { i = substr($0, 2) + 0; print $0 "," (i * 7 % 10 < tenths ? i % 8 ? "yes" : "Yes" : "no") ",0.01" }
' > "$BENCH_OUT/trials.csv"
