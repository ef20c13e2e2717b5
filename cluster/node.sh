#!/usr/bin/env bash
# Trains on an offline node that has its own torch, from the wheels that `make wheels` gathered. See docs/machines.md.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
logs=results/logs

install() {
    if [ ! .site/.installed -nt wheels ]; then
        rm -rf .site
        "$python" -m pip install --quiet --no-index --no-deps --no-compile --target .site wheels/*.whl
        touch .site/.installed
    fi
    export PYTHONPATH="$PWD/src:$PWD/.site${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1
    mkdir -p $logs
}

logged() {  # a failure does not stop the later checks
    local name=$1
    shift
    "$python" -m "$@" 2>&1 | tee "$logs/$name.log" || status=1
}

case "${1:-}" in
check)
    install
    status=0
    logged doctor undistracted doctor
    logged tests pytest -q tests/test_gpu.py
    for graphs in false true; do
        logged "bench-graphs-$graphs" undistracted bench "${@:2}" "runtime.cuda_graphs=$graphs" --seconds 3
    done
    exit $status
    ;;
train)
    install
    name=${2:?give the run a name}
    setsid nohup "$python" -m undistracted train scale=paper "${@:3}" "out=results/runs/$name" \
        >> "$logs/$name.log" 2>&1 < /dev/null &
    echo "Training as process $!. Its progress is in $logs/$name.log."
    ;;
collect)
    # Status 1 says that a log grew while it was read, and a half-written last line is skipped when it is loaded.
    tar --create --gzip --file "${2:?name an archive}" --ignore-failed-read --exclude={snapshot,tensorboard,'.*'} \
        "${@:3}" $logs results/runs || [ $? = 1 ]
    ;;
*)
    echo "usage: $0 check [KEY=VALUE...] | train NAME [KEY=VALUE...] | collect ARCHIVE [TAR OPTION...]" >&2
    exit 2
    ;;
esac
