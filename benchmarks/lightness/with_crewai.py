"""The flow in CrewAI, with its SQLite persistence. Arguments: the server and the model."""

import sys
from concurrent.futures import ThreadPoolExecutor

import flow
from crewai import LLM, Agent, Task
from crewai.flow.flow import Flow, listen, or_, router, start
from crewai.flow.persistence import SQLiteFlowPersistence, persist

model = LLM(model=f"ollama/{sys.argv[2]}", base_url=f"{sys.argv[1]}/v1")


def ask(role: str, text: str) -> str:
    agent = Agent(role=role, goal="Answer.", backstory="A programmer.", llm=model)
    return Task(description=text, expected_output="The answer.", agent=agent).execute_sync().raw


@persist(SQLiteFlowPersistence(".git/flow.db"))
class Change(Flow):
    @start()
    def begin(self):
        self.state["objections"] = ""

    @listen(or_(begin, "again"))
    def plan(self):
        self.state["plan"] = ask("Planner", flow.planning(self.state["objections"]))

    @listen(plan)
    def write(self):
        self.state["code"] = ask("Writer", flow.writing(self.state["plan"]))

    @router(write)
    def review(self):
        questions = [flow.reviewing(task, self.state["code"]) for task in flow.CRITICS.values()]
        with ThreadPoolExecutor() as threads:
            verdicts = list(threads.map(ask, flow.CRITICS, questions))
        self.state["objections"] = "\n".join(each for each in verdicts if "reject" in each)
        return "again" if self.state["objections"] else "approved"

    @listen("approved")
    def commit(self):
        flow.commit(self.state["code"])


Change().kickoff()
