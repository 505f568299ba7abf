#!/bin/sh
# Two agents build parts of one scene at the same time, each in a worktree of its own, and git merges their work.
# Usage: examples/two-agents.sh NEW_FOLDER
set -eu
mkdir -p "$1/main"
cd "$1/main"
blendgate init --yes
blendgate setup git
echo 'bpy.ops.mesh.primitive_plane_add(size=20); bpy.context.object.name = "Ground"' | blendgate python --yes

build() {
    echo "bpy.ops.mesh.primitive_$2_add(location=($3, 0, 1)); bpy.context.object.name = '$1'" |
        blendgate -C "../$1" python --yes --outcome "Add the $1"
    blendgate -C "../$1" stop
}
git worktree add --quiet -b shed ../Shed
git worktree add --quiet -b tree ../Tree
build Shed cube -3 &
build Tree cone 3 &
wait

git merge --quiet shed
git merge --no-edit tree
blendgate verify
blendgate facts
