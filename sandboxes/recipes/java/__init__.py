"""The java recipe, for Java and Kotlin projects that Maven or Gradle builds.

Start at `recipe`. `layout` tells tests from code, `project_builds` finds the build that runs a commit's tests,
`versions` chooses the JDK and the tool's version, and `environment` locks the dependencies. `interface` writes the
interface notes from what `declarations` finds. `runtime/` holds what runs in sandboxes.
"""
