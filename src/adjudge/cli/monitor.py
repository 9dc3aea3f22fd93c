"""`adjudge monitor`."""

import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import Annotated, Any

from typer import Option

from adjudge._internal.loop import run_sync
from adjudge.cli import options
from adjudge.cli.config import read_config
from adjudge.cli.selection import metric_defaults, named_metric
from adjudge.errors import InputError, MissingFieldError, require
from adjudge.metrics._core.base import BaseMetric, prepare
from adjudge.metrics._core.judged import check_repeats
from adjudge.metrics._core.mentions import mentioned_fields
from adjudge.monitor.queue import MAX_TRACES, WAIT_SECONDS, TraceQueue
from adjudge.monitor.scoring import Monitor
from adjudge.report.terminal import say
from adjudge.runner.run import DEFAULT_CONCURRENCY
from adjudge.server.listening import http_server, listen, service_key
from adjudge.store import database
from adjudge.test_case import LLMTestCase

_FROM_TRACES = (
    *("actual_output", "retrieval_context", "retrieved_ids", "tools_called"),
    *("system_prompt", "history", "trace"),
)


def command(
    metric: options.Metrics = None,
    criteria: options.Criteria = None,
    host: options.Host = "127.0.0.1",
    port: options.Port = 4318,
    sample: Annotated[float, options.share("The share of traces to score.")] = 1.0,
    name: Annotated[str, Option(metavar="TEXT", help="The name of its runs.")] = "monitor",
    config: options.ConfigFile = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    fallback: options.Fallbacks = None,
    threshold: options.Threshold = None,
    repeats: options.Repeats = None,
    max_concurrent: options.MaxConcurrent = None,
    requests_per_minute: options.RequestsPerMinute = None,
    max_cost: Annotated[
        float | None, Option(min=0, help="Dollars to spend in a UTC day, restarts included.")
    ] = None,
    no_cache: options.NoCache = False,
    wait: Annotated[
        float, Option(min=0, help="Seconds to wait for late spans after a trace's root.")
    ] = WAIT_SECONDS,
    max_queue: Annotated[
        int, Option(min=1, help="Answer 429 while this many traces wait.")
    ] = MAX_TRACES,
    keep_days: Annotated[
        float | None, Option(min=0, help="Delete its runs at this age. Default: never.")
    ] = None,
    events: Annotated[
        str | None, Option(metavar="URL", help="Send scores to this OTLP/HTTP logs endpoint.")
    ] = None,
) -> None:
    """Receive OpenTelemetry traces at /v1/traces, and score them into the run store."""
    require("monitor", "httptools", "opentelemetry.exporter.otlp.proto.http")
    key = service_key(host)
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError("--name takes up to 64 letters, digits, dots and dashes.")
    if repeats is not None:
        check_repeats(repeats)
    settings = read_config(config)
    judge = settings.build_judge(model, base_url, api_key_env, fallback or [])
    defaults = metric_defaults(judge, threshold)
    specs = metric or settings.metrics_under(model=model, threshold=threshold)
    metrics = [named_metric(spec, defaults) for spec in (*specs, *map(_g_eval, criteria or ()))]
    _check(metrics)
    run_sync(prepare(metrics))

    from adjudge.monitor.receiver import create_app

    with ExitStack() as stack:
        path = database.make_folder("queues") / f"{name}{database.SUFFIX}"
        queue = stack.enter_context(closing(TraceQueue(path, max_queue, wait)))
        monitor = Monitor(
            queue=queue,
            metrics=metrics,
            name=name,
            hyperparameters={"sample": sample},
            gate=settings.gate(has_baseline=False),
            max_concurrent=max_concurrent or DEFAULT_CONCURRENCY,
            requests_per_minute=requests_per_minute,
            max_cost=max_cost,
            repeats=repeats,
            cache=not no_cache,
            keep_days=keep_days,
        )
        if events:
            from adjudge.monitor.events import EventSender

            monitor.on_result = stack.enter_context(closing(EventSender(events))).send
        listener, url = listen(host, port)
        server = http_server(create_app(queue, monitor.health, sample=sample, key=key))
        # On a thread of its own, so that no metric can keep a sender waiting.
        receiver = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        receiver.start()
        stack.callback(receiver.join)
        stack.callback(setattr, server, "should_exit", True)
        with suppress(KeyboardInterrupt):
            budget = "" if max_cost is None else f" Spending up to ${max_cost:g} a day."
            say(f"Receiving traces at {url}/v1/traces. `adjudge view` shows the scores.{budget}")
            run_sync(monitor.run())
    say(", ".join(f"{count:,} {state}" for state, count in monitor.counts.items()) + ".")
    say(f"{queue.waiting:,} waiting for the next start.")


def _g_eval(criteria: str) -> dict[str, Any]:
    """It sees the question and the answer, and the retrieved context if it talks about that."""
    context = ["retrieval_context"] if "retrieval_context" in mentioned_fields(criteria)[1] else []
    fields = ["input", "actual_output", *context]
    return {"name": "Criteria", "criteria": criteria, "evaluation_params": fields}


def _check(metrics: Sequence[BaseMetric]) -> None:
    """Refuse a metric that no trace could ever satisfy."""
    if not metrics:
        raise InputError("Name a metric with -m, or give --criteria.")
    fullest = LLMTestCase("")
    vars(fullest).update({name: [] for name in _FROM_TRACES}, actual_output="")
    for metric in metrics:
        try:
            metric.check_case(fullest)
        except MissingFieldError as error:
            raise InputError(f"{error} A trace can't supply that.") from None
