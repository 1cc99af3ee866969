awk -F, 'NR == 1 { print "item,correct"; next } { print $1 "," (tolower($2) == "yes") }' \
  "$BENCH_IN/trials.csv" > "$BENCH_OUT/trials.csv"
