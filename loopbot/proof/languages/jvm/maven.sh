# shellcheck shell=sh
# usage: sh maven.sh FOLDER mvn ARGUMENTS...
# Runs Maven less the tests in $LOOPBOT_LEAVE_OUT, and gathers every module's reports in the folder.
reports=$1
shift
if [ -n "${LOOPBOT_LEAVE_OUT:-}" ]; then
  chosen='Test*,*Test,*Tests,*TestCase'
  for argument; do
    case $argument in -Dtest=*) chosen=${argument#-Dtest=} ;; *) set -- "$@" "$argument" ;; esac
    shift
  done
  left_out=$(sed -n 's/^\([^:]*\)::\([[:alnum:]_]*\).*/,!\1#\2/p' "$LOOPBOT_LEAVE_OUT" | tr -d '\n')
  set -- "$@" "-Dtest=$chosen$left_out" -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false
fi
each_report() { find . -path '*/surefire-reports/TEST-*.xml' "$@"; }
each_report -delete
"$@"
status=$?
each_report -exec cp --parents -t "$reports" {} +
exit $status
