#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs each one's demo.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
uv=$root/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$root" clone
"$uv" build --quiet --wheel --python "${PYTHON:-$root/.venv/bin/python}" --out-dir dist clone
for source in "$scratch"/dist/*.whl "git+file://$scratch/clone"; do
    echo "== $source"
    "$uv" venv --quiet --clear --python "${PYTHON:-$root/.venv/bin/python}" environment
    "$uv" pip install --quiet --python environment/bin/python --override "$root/overrides.txt" "$source"
    environment/bin/clawnode demo
done
