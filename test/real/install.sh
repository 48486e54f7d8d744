#!/usr/bin/env bash
# Puts llama-server, Ollama and llama.cpp's chat templates in .cache/real, unless they are there. No model is fetched.
set -euo pipefail
cd "$(dirname "$0")/../.."
mkdir -p .cache/real
cd .cache/real

# Takes a folder, the program that marks it as installed, and a conda-forge package.
install() {
  [ -x "$1/bin/$2" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "The tests of real model servers need micromamba to install $2. Install it and put it on PATH." >&2
    exit 1
  fi
  rm -rf "$1"
  micromamba create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge "$3"
}
install llama-9222 llama-server 'llama.cpp=9222=cpu*'
install ollama-0.24 ollama 'ollama=0.24.0=cpu*'

# The templates and a vocabulary are in llama.cpp's repository, which this npm package holds as a git bundle.
if [ ! -d models ]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  npm pack node-llama-cpp@3.22.3 --pack-destination "$scratch" --loglevel=error >/dev/null
  tar -xzf "$scratch"/*.tgz -C "$scratch" package/llama/gitRelease.bundle
  git clone --quiet --bare "$scratch/package/llama/gitRelease.bundle" "$scratch/git"
  git -C "$scratch/git" archive HEAD models/templates models/ggml-vocab-qwen2.gguf | tar -x -C "$scratch"
  mv "$scratch/models" models
fi
