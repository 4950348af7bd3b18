#!/bin/sh
# Runs Maven offline, with a writable local repository of links to the locked files.
# FULLBENCH_MIRROR is set only while the dependencies are being locked.
home=${FULLBENCH_TOOL_HOME:-$HOME}
if [ -z "$FULLBENCH_MIRROR" ]; then
    if [ ! -e "$home/.m2/seeded" ]; then
        mkdir -p "$home/.m2"
        cp -Rsf --no-preserve=mode /opt/env/repository "$home/.m2/" && touch "$home/.m2/seeded"
    fi
    export FULLBENCH_MIRROR=https://offline.invalid
    set -- --offline "$@"
fi
export JAVA_HOME=/opt/env/real-jdk MAVEN_SKIP_RC=1
export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms256m -Xss4m -Duser.home=$home $MAVEN_OPTS"
exec /opt/env/maven/bin/mvn -Dmaven.ext.class.path=/opt/env/maven-extension "$@"
