"""schemathesis against the service's own spec. For depth: ADJUDGE_FUZZ_EXAMPLES=1000."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

EXAMPLES = int(os.environ.get("ADJUDGE_FUZZ_EXAMPLES", "20"))


def test_no_request_gives_a_500_or_a_reply_outside_the_spec(serve, standin):
    http, standin.respond = serve(requests_per_minute=10**6), None
    schema = schemathesis.openapi.from_url(f"{http.base_url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) == 6
    statuses = set()

    def send(case):
        response = case.call()
        statuses.add(response.status_code)
        case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

    for operation in operations:

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
        def fuzz(case):
            send(case)
            if isinstance(case.body, dict):  # Random names are refused early, so go deeper too.
                case.body = {k: v for k, v in case.body.items() if "model" not in k}
                for name in case.body:
                    case.body[name] = ["clarity"] if "metrics" in name else case.body[name]
                send(case)

        fuzz()
    assert {200, 422} <= statuses
    assert standin.count
