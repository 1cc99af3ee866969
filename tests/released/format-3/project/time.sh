# Made-up timings.
echo "$BENCH_ARM" >> calls.log
awk -v arm="$BENCH_ARM" -v turn="$(wc -l < calls.log)" 'BEGIN { print "ms"
  for (i = 0; i < 12; i++) print (arm == "new" ? 40 : 50) + (i * 5 + turn * 3) % 17 }
' > "$BENCH_OUT/trials.csv"
