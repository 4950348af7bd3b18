#!/bin/sh
# Runs java. A project's gradlew or mvnw would download its tool, so those get the tool that is installed already.
tool=
for word do
    case $word in
        org.gradle.wrapper.GradleWrapperMain) tool=gradle ;;
        */gradle-wrapper.jar) [ "$previous" != -jar ] || tool=gradle ;;
        org.apache.maven.wrapper.MavenWrapperMain) tool=mvn ;;
    esac
    if [ -n "$tool" ]; then
        while [ "$1" != "$word" ]; do shift; done
        shift
        exec "/opt/env/bin/$tool" "$@"
    fi
    previous=$word
done
exec /opt/env/real-jdk/bin/java "$@"
