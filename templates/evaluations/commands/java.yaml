commands:
  toolchains: {openjdk: 21, maven: 3.9}
  install: mvn -B -Dmaven.repo.local=/opt/env/m2 dependency:go-offline
  test: mvn -B --offline -Dmaven.repo.local=/opt/env/m2 -Dmaven.test.failure.ignore test
  report: "**/target/surefire-reports/*.xml"
