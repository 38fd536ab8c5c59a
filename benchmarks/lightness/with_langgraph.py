"""The flow in LangGraph, with its SQLite checkpointer. Arguments: the server and the model."""

import sys
from typing import Annotated, TypedDict

import flow
from langchain_ollama import ChatOllama
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

model = ChatOllama(base_url=sys.argv[1], model=sys.argv[2])


class State(TypedDict, total=False):
    plan: str
    code: str
    verdicts: Annotated[dict, lambda old, new: old | new]


def objections(state: State) -> str:
    return "\n".join(each for each in state["verdicts"].values() if "reject" in each)


def critic(name: str):
    return lambda state: {
        "verdicts": {name: model.invoke(flow.reviewing(flow.CRITICS[name], state["code"])).content}
    }


graph = StateGraph(State)
graph.add_node("planner", lambda state: {"plan": model.invoke(flow.planning(objections(state))).content})
graph.add_node("writer", lambda state: {"code": model.invoke(flow.writing(state["plan"])).content})
graph.add_node("decide", lambda state: {}).add_node("commit", lambda state: flow.commit(state["code"]))
for each in flow.CRITICS:
    graph.add_node(each, critic(each)).add_edge("writer", each)
graph.add_edge(START, "planner").add_edge("planner", "writer").add_edge(list(flow.CRITICS), "decide")
graph.add_conditional_edges("decide", lambda state: "planner" if objections(state) else "commit")
with SqliteSaver.from_conn_string(".git/checkpoints.db") as saver:
    graph.add_edge("commit", END).compile(saver).invoke(
        {"verdicts": {}}, {"configurable": {"thread_id": "1"}}
    )
