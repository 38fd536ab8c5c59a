from pathlib import Path

from ruchat.checks import verdict
from tests.support.live import require_program, unavailable
from tests.support.tools import evidence_of_fix

CMAKE = """cmake_minimum_required(VERSION 3.13)
project(calc C)
option(CALC_BUILD_TESTS "" OFF)
if(CALC_BUILD_TESTS)
  enable_testing()
  add_executable(adds adds.c calc.c)
  add_test(adds adds)
endif()
"""
ADDS = "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(1, 2) == 3); }\n"
DEBIAN = Path("/usr/share/maven-repo")
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>calc</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies><dependency>
    <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>debian</version>
  </dependency></dependencies>
  <build><plugins>{}</plugins></build>
</project>
"""
JAVA = "package shop;\nclass Calc { static int add(int a, int b) { return a - b; } }\n"
JAVA_TESTS = """package shop;
import org.junit.jupiter.api.*;

class CalcTest {
  @Test void zero() { Assertions.assertEquals(0, Calc.add(0, 0)); }

  @Nested class Small {
    @Test void adds() { Assertions.assertEquals(3, Calc.add(1, 2)); }
  }
}
"""


def test_ctest_turns_the_tests_on(project):
    require_program("ctest")
    source = "int add(int a, int b) { return a - b; }\n"
    calc = project({"CMakeLists.txt": CMAKE, "calc.c": source, "adds.c": ADDS})
    (failure,) = calc.baseline.failures
    assert (failure.id, [(at.path, at.line) for at in failure.locations]) == ("adds", [("adds.c", 3)])
    assert evidence_of_fix(calc, "calc.c") == "fixed"
    (error,) = calc.judge({"calc.c": source.replace("a - b", "a - c")}).regressed
    assert (error.kind, error.locations[0].path) == ("load", "calc.c")


def plugin(name):
    found = DEBIAN.glob(f"org/apache/maven/plugins/{name}/*/*.jar")
    versions = [jar.parent.name for jar in found if not jar.parent.is_symlink()] or unavailable(
        f"Debian's {name} is not installed"
    )
    newest = max(versions, key=lambda version: [int(part) for part in version.split(".") if part.isdigit()])
    return f"<plugin><artifactId>{name}</artifactId><version>{newest}</version></plugin>"


def test_maven_runs_the_nested_tests_of_a_chosen_class(project, monkeypatch):
    require_program("mvn")
    monkeypatch.setattr(verdict, "QUICK_SECONDS", 0)
    monkeypatch.setenv("MAVEN_OPTS", f"-Dmaven.repo.local={DEBIAN} -XX:TieredStopAtLevel=1")
    plugins = "".join(plugin(f"maven-{name}-plugin") for name in ("resources", "compiler", "surefire"))
    source, tests = "src/main/java/shop/Calc.java", "src/test/java/shop/CalcTest.java"
    calc = project({"pom.xml": POM.format(plugins), source: JAVA, tests: JAVA_TESTS})
    (failure,) = calc.baseline.failures
    assert (failure.test_path, failure.test_name, failure.locations[-1].line) == (tests, "adds", 8)
    assert "expected: <3> but was: <-1>" in failure.summary
    assert evidence_of_fix(calc, source) == "fixed"


def test_maven_without_its_plugins_says_how_to_fetch_them(project, monkeypatch, tmp_path):
    require_program("mvn")
    monkeypatch.setenv("MAVEN_OPTS", f"-Dmaven.repo.local={tmp_path / 'empty'} -XX:TieredStopAtLevel=1")
    (result,) = project({"pom.xml": POM.format("")}).baseline.results
    assert result.status == "broken"
    assert result.warnings[0].endswith("Run `mvn test` in the checkout once.")
