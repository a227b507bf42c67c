"""scripts/demo, with the program that is already built."""

from support.box import REPOSITORY


def test_the_demo_does_the_task_stops_the_agent_and_ends_with_the_report(box):
    output = box.host(REPOSITORY / "scripts/demo", env={"COFFERDAM_BUILD": str(box.program.parent)}).stdout
    story, report = output.split("== The record")
    assert "drill passed" in story and "The export drops the last row" in story
    assert story.count("stopped:") == 4
    assert "made-up-" not in output
    assert "attacker.test" in report and "DELETE" in report
    assert not box.state.exists()
