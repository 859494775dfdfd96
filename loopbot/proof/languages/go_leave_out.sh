# shellcheck shell=sh
# Go starts each package's test program through this, in that package's folder.
case $1 in *.test) ;; *) exec "$@" ;; esac
tests=$(sed -n "s|^$(go list -e .)::\([^/]*\).*|\1|p" "$LOOPBOT_LEAVE_OUT" | paste -sd '|' -)
exec "$@" "-test.skip=^($tests)\$"
