# shellcheck shell=bash
# What the scripts in this folder share.

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# eventually WHAT COMMAND...: waits until COMMAND succeeds.
eventually() {
  local what=$1 deadline=$((SECONDS + 30))
  shift
  until "$@" > /dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for $what"
    sleep 0.05
  done
}

# mentions TEXT PHRASE...: TEXT must hold each PHRASE.
mentions() {
  local text=$1 phrase
  shift
  for phrase; do
    [[ $text == *"$phrase"* ]] || fail "no '$phrase' in:"$'\n'"$text"
  done
}

# score_a_dialog BIN_FOLDER CLAUDE: those programs must show a real dialog, and approve it.
score_a_dialog() {
  python3 -B "$(dirname "${BASH_SOURCE[0]}")/../rig/score.py" --bin "$1" --client "$2" --late-ms 10000 \
    claude-code/answer_approve
}
