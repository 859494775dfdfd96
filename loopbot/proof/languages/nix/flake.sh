# shellcheck shell=sh
# usage: sh flake.sh REPORT
# Builds each of the flake's checks for this system, less those in $LOOPBOT_LEAVE_OUT, and writes JUnit XML.
report=$1 status=0
flakes() { nix --extra-experimental-features 'nix-command flakes' "$@" < /dev/null; }
as_xml() { sed 's/&/\&amp;/g; s/</\&lt;/g; s/"/\&quot;/g'; }

system=$(flakes eval --raw --impure --expr builtins.currentSystem) || exit
names=$(flakes eval --raw ".#checks.$system" --apply 'all: builtins.concatStringsSep "\n" (builtins.attrNames all)') || exit
echo '<testsuite>' > "$report"
while read -r name; do
  if [ -z "$name" ] || grep -qsxF "checks::$name" "${LOOPBOT_LEAVE_OUT:-/dev/null}"; then continue; fi
  if log=$(flakes build --no-link --print-build-logs ".#checks.$system.\"$name\"" 2>&1); then
    fault=
  else
    printf '%s\n' "$log"
    fault="<failure message='failed'>$(printf %s "$log" | tail -c 6000 | as_xml)</failure>" status=1
  fi
  printf '<testcase classname="checks" name="%s">%s</testcase>\n' "$(printf %s "$name" | as_xml)" "$fault" >> "$report"
done << NAMES
$names
NAMES
echo '</testsuite>' >> "$report"
exit $status
