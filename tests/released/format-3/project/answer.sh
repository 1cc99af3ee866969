# Made-up scores. It ignores its arguments, and fails for the arm that FAIL_ARM names.
echo "$BENCH_ARM" >> calls.log
[ "$BENCH_ARM" = "${FAIL_ARM:-}" ] && exit 9
grep -o 'q0[0-9][0-9]' "$BENCH_ITEMS" | awk -v arm="$BENCH_ARM" -v turn="$(wc -l < calls.log)" '
  BEGIN { print "item,status,reason,correct,ms,tokens" }
  { i = substr($0, 2) + 0; new = arm == "new" }
  i == 7 && new { print $0 ",error,No answer,,,"; next }
  { printf "%s,ok,,%d,%d,%d\n", $0, new ? i % 11 != 3 : i % 5 == 0 || i == turn % 24,
      (new ? 60 : 100) + (i * 7 + turn * 3) % 13, (new ? 300 : 500) + i * 17 % 40 }
' > "$BENCH_OUT/trials.csv"
exit "${STATUS:-0}"
