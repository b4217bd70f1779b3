import jsonschema_rs
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import ridgeflow as rf
from ridgeflow.formats.images import encode_image
from ridgeflow.types.flow_methods import FLOW_METHODS

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_generated_requests_get_responses_that_conform_to_the_schema(client, make_upload, mode):
    client.post("/api/prints", files=make_upload(3, 0), data={"subject": "alice"})
    client.post("/api/marks", files=make_upload(3), data={"case": "c"})
    client.post("/api/marks/1/searches")
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses, session = set(), requests.Session()
    session.headers["Authorization"], session.trust_env = client.headers["Authorization"], False
    # Deletions come last, so that the others find something to work on.
    for operation in sorted(operations, key=lambda each: each.method == "delete"):
        if mode.is_negative and not (operation.body or operation.query or operation.path_parameters):
            continue

        @settings(
            max_examples=6,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def send_request(case):
            response = case.call_and_validate(base_url=str(client.base_url), session=session, checks=CHECKS)
            statuses.add(response.status_code)

        send_request()
    session.close()
    assert statuses >= ({422} if mode.is_negative else {200, 201, 404, 422})


def test_every_json_body_has_a_valid_example(client):
    spec = client.get("/openapi.json").json()
    schemas = spec["components"]["schemas"]
    used = {name for name in schemas if f"/schemas/{name}'" in str(spec["paths"]) and not name.startswith("Body_")}
    assert len(used) > 20
    for name in used:
        (example,) = schemas[name]["examples"]
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", "components": spec["components"]}, example)


_points = st.tuples(*[st.floats(-50, 250) | st.sampled_from([0, 100, -65536, 65536])] * 2)
_polygons = st.none() | st.lists(_points, min_size=3, max_size=5)
MARKUPS = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(("crop", "region", "other_region"), _polygons),
        **dict.fromkeys(("invert", "mirror", "latent"), st.booleans()),
        "dpi": st.sampled_from([300, 5000]),
        "turn": st.floats(-6.28, 6.28),
        "black": st.sampled_from([0, 254]),
        "method": st.sampled_from(FLOW_METHODS),
        "strokes": st.lists(st.lists(_points, min_size=2, max_size=4), max_size=2),
        "minutiae": st.lists(_points.map(lambda point: [*point, 1.0, 1, 1]), max_size=8),
    },
)


@pytest.mark.parametrize("is_image", [True, False])
def test_generated_markup_causes_no_server_error(client, scans, templates, is_image):
    small = rf.FingerImage(scans[0][1].pixels[160:360, 160:360])
    file = encode_image(small, "png") if is_image else templates[0][1].to_bytes()
    statuses = set()

    @settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])
    @given(MARKUPS)
    def process_markup(markup):
        (mark,) = client.post("/api/marks", files={"file": ("a", file)}, data={"case": "c"}).json()["marks"]
        path = f"/api/marks/{mark['id']}"
        responses = [
            client.put(f"{path}/markup", json={"markup": markup, "revision": 0}),
            client.post(f"{path}/searches"),
        ]
        if responses[1].is_success:
            responses.append(client.get(f"/api/searches/{responses[1].json()['id']}/candidates/1"))
        responses += [client.get(f"{path}/{step}") for step in ("analysis", "efs", "report")]
        statuses.update(response.status_code for response in responses)

    process_markup()
    assert statuses == {200, 201, 422}
