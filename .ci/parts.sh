# Runs the parts of a job side by side. Source it, declare each part with `part`, and end with `finish`.
set -m # Each part is a process group, so that it can be ended with all that it started.
parts_dir=$(mktemp -d)
parts_names=()
parts_groups=()
trap 'kill -- "${parts_groups[@]}" 2>/dev/null || true; rm -rf "$parts_dir"' EXIT
trap 'exit 130' INT TERM

# part NAME [--needs 'PART…'] [--after 'PART…'] COMMAND…
# Starts once those parts, which are declared before it, are over. If one that it needs did not pass, it is skipped.
# Its output is held back, and printed whole when it ends.
part() {
  local name=$1 needs='' after='' other
  shift
  [[ $1 != --needs ]] || { needs=$2 && shift 2; }
  [[ $1 != --after ]] || { after=$2 && shift 2; }
  for other in $needs $after; do
    [[ " ${parts_names[*]} " == *" $other "* ]] || { echo "$name waits for $other, which is no part." >&2 && exit 2; }
  done
  parts_names+=("$name")

  # The part holds this lock for as long as it lives, and others wait on it.
  exec 9>"$parts_dir/$name.lock"
  flock 9
  (
    set +em
    trap - EXIT
    local verdict=passed log=$parts_dir/$name.log
    for other in $needs $after; do flock --shared "$parts_dir/$other.lock" true; done
    local began=$SECONDS
    for other in $needs; do
      grep -qs ^passed "$parts_dir/$other.result" || { verdict=SKIPPED && echo "It needs $other." >>"$log"; }
    done
    if [[ $verdict == passed ]]; then
      # Not in a condition, where Bash would ignore `set -e` inside a function.
      (
        exec 9>&-
        set -e
        "$@"
      ) </dev/null >"$log" 2>&1
      (($? == 0)) || verdict=FAILED
    fi
    printf '%-7s %4d s, from %4d s  %s\n' "$verdict" $((SECONDS - began)) "$began" "$name" >"$parts_dir/$name.result"
    { flock 8 && printf '\n==> %s: %s\n' "$name" "$verdict" && cat "$log"; } 8>"$parts_dir/output"
  ) &
  parts_groups+=("-$!")
  exec 9>&-
}

# The lines of a log that name a failed test, an error or its place. A log with none is given whole.
errors_in() {
  sed 's/\x1b\[[0-9;]*m//g; /^ *✓/d' "$1" | grep -aE '^ *FAIL|^\w*Error|\berror (TS| )|^ ❯ \S+:[0-9]+' || cat "$1"
}

# Waits for every part, and lists them. It fails unless all passed.
# The errors of failed parts are repeated at the very end, since a CI service may keep only the end of the output.
finish() {
  local name status=0
  set +m
  wait
  printf '\n==> results after %d s\n' "$SECONDS"
  for name in "${parts_names[@]}"; do
    cat "$parts_dir/$name.result" 2>/dev/null || echo "KILLED  $name"
    grep -qs ^passed "$parts_dir/$name.result" || status=1
  done
  for name in "${parts_names[@]}"; do
    grep -qs ^FAILED "$parts_dir/$name.result" || continue
    printf '\n==> errors of %s\n' "$name"
    errors_in "$parts_dir/$name.log" | tail -n 12 | cut -c -200
  done
  return "$status"
}
