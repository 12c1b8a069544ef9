#!/usr/bin/env bash
# Install and run pifa outside the checkout: from a wheel, from git, and with each extra alone. Requires uv and Linux.
set -euo pipefail
project_directory=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
export PIFA_CACHE=$work_directory/cache
uv build --quiet --wheel --out-dir . "$project_directory"
wheel=$(echo "$work_directory"/*.whl)

for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
    echo "== wheels for $platform"
    MACOSX_DEPLOYMENT_TARGET=14.0 uv pip compile --quiet --only-binary :all: --python-version 3.14 \
        --python-platform "$platform" "$project_directory/pyproject.toml" >/dev/null
done

install_package() {
    echo "== $1"
    uv venv --quiet --clear --seed --python "$(cat "$project_directory/.python-version")" env
    env/bin/pip install --quiet --disable-pip-version-check "$@"
}

for source in "$wheel" "git+file://$project_directory"; do
    install_package "$source"
    env/bin/python -c "import importlib.util; assert not importlib.util.find_spec('torch')"
    test "$(du --summarize --apparent-size --block-size=1MiB env | cut -f1)" -lt 600
    rm -f pifa-demo.html
    unshare --net --map-root-user env/bin/pifa demo | tail -1
    test -s pifa-demo.html
done

mkdir clips
env/bin/python -c "import numpy, soundfile; soundfile.write('clips/a.wav', numpy.sin(numpy.arange(16000) / 9) / 4, 16000)"
install_package "$wheel[audio]"
env/bin/pifa measure clips --properties pause_share
install_package "$wheel[asr]"
env/bin/pifa transcribe clips --model openai/whisper-tiny --language en
install_package "$wheel[dask]"
env/bin/python -c "
import distributed, pifa
with distributed.LocalCluster(processes=False, protocol='tcp', host='127.0.0.1', dashboard_address=None) as cluster:
    print(pifa.measure('clips', properties='level', scheduler=cluster.scheduler_address))"
