#!/bin/sh
# Runs Gradle offline, with a writable copy of the prepared Gradle home.
# FULLBENCH_MIRROR is set only while the dependencies are being locked.
export GRADLE_USER_HOME="${FULLBENCH_TOOL_HOME:-$HOME}/.gradle" JAVA_HOME=/opt/env/real-jdk
if [ ! -e "$GRADLE_USER_HOME/seeded" ]; then
    mkdir -p "$GRADLE_USER_HOME"
    cp -R --no-preserve=mode /opt/env/gradle-home/. "$GRADLE_USER_HOME" && touch "$GRADLE_USER_HOME/seeded"
fi
[ -n "$FULLBENCH_MIRROR" ] || set -- --offline "$@"
export GRADLE_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $GRADLE_OPTS"
exec /opt/env/gradle/bin/gradle "$@"
