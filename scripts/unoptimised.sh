#!/bin/sh
# As RUSTC_WORKSPACE_WRAPPER, this builds our own crates without optimising them, which saves minutes.
exec "$@" -C opt-level=0
