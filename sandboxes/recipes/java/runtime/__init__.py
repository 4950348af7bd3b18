"""The programs that run in the java recipe's sandboxes. They need only Python's standard library and the JDK.

`resolve` builds the project online and writes the lock, `install` fills /opt/env from the lock, and `runner` runs the
tests. `MavenExtension.java` and `init.gradle` adjust the build from inside each tool.
"""
