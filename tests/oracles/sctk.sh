set -eu
temporary_directory=$(mktemp -d)
for system in a b; do
    sctk sclite -r ref.trn trn -h $system.trn trn $system -i spu_id -o sgml -O "$temporary_directory" >/dev/null
    sctk sclite -r ref.trn trn -h $system.trn trn $system -i spu_id -o rsum stdout | grep ' Sum '
done
for test in mapsswe sign wilc mcn; do
    cat "$temporary_directory"/*.sgml | sctk sc_stats -p -t $test -v -n - | grep -E 'MTCH_PR_RESULTS|N\(|Sum of|Z stat|Pr\(|MIN' || true
done
