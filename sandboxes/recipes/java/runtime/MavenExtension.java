package fullbench;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.execution.BuildSuccess;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.ConfigurationContainer;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/**
 * Reduces a Maven build to what its tests need, and runs the tests that Fullbench asks for.
 *
 * <p>It edits the effective POMs, so it also reaches the plug-ins of a parent POM from a repository. Fullbench's own
 * runs set FULLBENCH_RUN to a folder, whose `modules/MODULE/tests.txt` lists the tests of each module.
 */
public class MavenExtension extends AbstractMavenLifecycleParticipant {
    private static final Pattern NOT_FOR_TESTS = Pattern.compile(
            "(^|-)(spotless|formatter|fmt|format|impsort|sortpom|tidy|prettier|editorconfig|googleformatter"
                    + "|javaformat|checkstyle|pmd|spotbugs|findbugs|ktlint|detekt|modernizer|forbiddenapis|rewrite"
                    + "|enforcer|duplicate-finder|dependency-check|ossindex|sonar|pedantic|license|rat|notice"
                    + "|cyclonedx|spdx|jacoco|cobertura|clover|kover|coveralls|pitest|javadoc|dokka|site|changes"
                    + "|asciidoctor|japicmp|revapi|clirr|animal-sniffer|gpg|invoker|failsafe|toolchains|githook"
                    + "|git-build-hook|versions)(-|$)|^maven-(source|artifact|remote-resources)-plugin$");
    private static final Pattern LINT_PROCESSOR = Pattern.compile("error_prone_core|nullaway|error-prone-contrib|refaster-runner");
    private static final Pattern LINT_ARGUMENT = Pattern.compile("(?s)\\s*(-Werror|-Xplugin:ErrorProne.*|-Xep.*)\\s*");
    private static final String RUN = System.getenv("FULLBENCH_RUN");

    @Override
    public void afterProjectsRead(MavenSession session) {
        if (session.getRequest().getSelectedProjects().isEmpty()) {
            leaveOutUnlockedModules(session);
        }
        for (MavenProject project : session.getProjects()) {
            // No repository's history is there to read.
            project.getProperties().setProperty("maven.buildNumber.revisionOnScmFailure", "unknown");
            for (Plugin plugin : new ArrayList<>(project.getBuildPlugins())) {
                String name = plugin.getArtifactId();
                if (NOT_FOR_TESTS.matcher(name).find()) {
                    removePlugin(project, plugin);
                } else if (name.equals("maven-compiler-plugin")) {
                    configurations(plugin).forEach(MavenExtension::turnOffLint);
                } else if (name.equals("maven-dependency-plugin")) {
                    plugin.getExecutions().forEach(execution -> execution.getGoals().removeIf(goal -> goal.startsWith("analyze")));
                } else if (name.equals("maven-surefire-plugin") && RUN != null) {
                    configureTests(project, plugin);
                }
            }
        }
    }

    /** Lists each module's folder, after `built` or `failed`. */
    @Override
    public void afterSessionEnd(MavenSession session) {
        if (RUN == null || session.getProjects() == null) {
            return;
        }
        List<String> lines = new ArrayList<>();
        for (MavenProject project : session.getProjects()) {
            boolean isBuilt = session.getResult().getBuildSummary(project) instanceof BuildSuccess;
            lines.add((isBuilt ? "built " : "failed ") + project.getBasedir());
        }
        try {
            Files.write(Paths.get(RUN, "outcomes.txt"), lines);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Drops the modules that did not build when the dependencies were locked, unless Maven was started in one. */
    private static void leaveOutUnlockedModules(MavenSession session) {
        List<String> leftOut = readLines(Paths.get("/opt/env/left-out-modules.txt"));
        List<MavenProject> kept = new ArrayList<>(session.getProjects());
        if (kept.removeIf(project -> !project.isExecutionRoot() && leftOut.contains(project.getBasedir().getPath()))) {
            session.setProjects(kept);
        }
    }

    private static void removePlugin(MavenProject project, Plugin plugin) {
        // A coverage plug-in sets a property to its agent's option, and the tests' JVM is started with that property.
        if (plugin.getArtifactId().contains("jacoco") || plugin.getArtifactId().contains("kover")) {
            Properties properties = project.getProperties();
            properties.putIfAbsent("argLine", "");
            for (Xpp3Dom configuration : configurations(plugin)) {
                Xpp3Dom name = configuration.getChild("propertyName");
                if (name != null && name.getValue() != null) {
                    properties.putIfAbsent(name.getValue(), "");
                }
            }
        }
        project.getBuild().removePlugin(plugin);
        project.getBuild().flushPluginMap();
    }

    private static void turnOffLint(Xpp3Dom configuration) {
        setChild(configuration, "failOnWarning", "false");
        removeChildren(configuration.getChild("compilerArguments"), child -> child.getName().equals("Werror"));
        removeChildren(configuration, child -> child.getName().equals("compilerArgument") && isLintArgument(child));
        removeChildren(configuration.getChild("compilerArgs"), MavenExtension::isLintArgument);
        removeChildren(configuration.getChild("annotationProcessorPaths"), path -> LINT_PROCESSOR.matcher(path.toString()).find());
        removeChildren(configuration, child -> child.getName().equals("annotationProcessorPaths") && child.getChildCount() == 0);
    }

    private static boolean isLintArgument(Xpp3Dom argument) {
        return argument.getValue() != null && LINT_ARGUMENT.matcher(argument.getValue()).matches();
    }

    private static void configureTests(MavenProject project, Plugin surefire) {
        Path folder = Paths.get(RUN, "modules", project.getBasedir().getPath());
        List<String> everywhere = readLines(Paths.get(RUN, "tests.txt"));
        List<String> tests = everywhere.isEmpty() ? readLines(folder.resolve("tests.txt")) : everywhere;
        boolean hasSelection = !everywhere.isEmpty() || new File(RUN, "modules").exists();
        for (PluginExecution execution : surefire.getExecutions()) {
            Xpp3Dom configuration = configuration(execution);
            setChild(configuration, "reportsDirectory", folder.resolve("reports-" + execution.getId()).toString());
            setChild(configuration, "testFailureIgnore", "true");
            setChild(configuration, "skipAfterFailureCount", "0");
            setChild(configuration, "rerunFailingTestsCount", "0");
            setChild(configuration, "failIfNoTests", "false");
            setChild(configuration, "failIfNoSpecifiedTests", "false");
            // The order is then the same on every file system, and the canary comes last.
            setChild(configuration, "runOrder", "alphabetical");
            removeChildren(configuration, child -> child.getName().matches("statelessTestsetReporter|disableXmlReport"));
            if (!tests.isEmpty()) {
                setChild(configuration, "test", String.join(",", tests));
                removeChildren(configuration, child -> child.getName().equals("groups"));
            } else if (hasSelection) {
                setChild(configuration, "skipTests", "true");
            }
        }
    }

    /** Returns the plug-in's own configuration, and that of each of its executions. */
    private static List<Xpp3Dom> configurations(Plugin plugin) {
        List<Xpp3Dom> all = new ArrayList<>();
        all.add(configuration(plugin));
        plugin.getExecutions().forEach(execution -> all.add(configuration(execution)));
        return all;
    }

    /** Gives the owner a configuration that it shares with no other module, and returns it. */
    private static Xpp3Dom configuration(ConfigurationContainer owner) {
        Xpp3Dom shared = (Xpp3Dom) owner.getConfiguration();
        owner.setConfiguration(shared == null ? new Xpp3Dom("configuration") : new Xpp3Dom(shared));
        return (Xpp3Dom) owner.getConfiguration();
    }

    private static void setChild(Xpp3Dom parent, String name, String value) {
        removeChildren(parent, child -> child.getName().equals(name));
        Xpp3Dom child = new Xpp3Dom(name);
        child.setValue(value);
        parent.addChild(child);
    }

    private static void removeChildren(Xpp3Dom parent, Predicate<Xpp3Dom> isUnwanted) {
        for (int index = parent == null ? -1 : parent.getChildCount() - 1; index >= 0; index--) {
            if (isUnwanted.test(parent.getChild(index))) {
                parent.removeChild(index);
            }
        }
    }

    private static List<String> readLines(Path path) {
        try {
            return Files.exists(path) ? Files.readAllLines(path) : Collections.emptyList();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
