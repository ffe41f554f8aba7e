"""One test's contract, the commands that act on it, and a view of the registry that doesn't use our client."""

import json
import uuid

from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.claims import CLAIMS_SUBJECT
from gatekeeper.registry.entries import ContractHistory, Entry, contract_subject
from gatekeeper.registry.index import INDEX_SUBJECT
from tests.support.contracts import document, model, prop
from tests.support.proxy import Request

ID = prop("id", required=True)
NOTE = prop("note")
NUMERIC_ID = prop("id", "integer", required=True)
CLAIM = ("POST", "/subjects/gatekeeper.claims/versions")
INDEXING = ("POST", "/subjects/gatekeeper.index/versions")


def compiled(contract):
    return schema_text(model(contract).topics[0])


def is_write(method, path):
    return method in ("PUT", "DELETE") or (method == "POST" and path.endswith("/versions"))


class Desk:
    def __init__(self, proxy, cli, folder):
        self.proxy, self.cli, self.folder = proxy, cli, folder
        self.name = None
        self.start_over()

    def start_over(self):
        """Takes a new name, and keeps a shared registry small."""
        # Its own first, as a subject that is referred to can't be deleted.
        for subject in sorted(self.ask("GET", "/subjects"), key=lambda each: each != self.subject) if self.name else ():
            if self.name in subject or subject in (CLAIMS_SUBJECT, INDEX_SUBJECT):
                self.ask("DELETE", f"/subjects/{subject}")
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.subject = f"{self.name}-value"

    def contract(self, version, *properties, **more):
        return document(*(properties or [ID]), **{"topic": self.name, "version": version, **more})

    def file(self, content):
        path = self.folder / f"{uuid.uuid4().hex[:8]}.odcs.yaml"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
        return path

    def run(self, *arguments, **variables):
        """Contracts among the arguments become files."""
        self.proxy.requests.clear()
        arguments = [self.file(each) if isinstance(each, dict | bytes) else each for each in arguments]
        return self.cli(*arguments, GATEKEEPER_REGISTRY_URL=self.proxy.url, **variables)

    def register(self, *arguments, **variables):
        result = self.run("register", *arguments, **variables)
        assert result.code == 0, result
        return result.out

    def refusal(self, code, *arguments):
        result = self.run("register", *arguments)
        assert (result.code, self.writes) == (1, []), result
        assert code in result.out
        return result.out

    @property
    def writes(self):
        """Those of the last command."""
        return [each for each in self.proxy.requests if is_write(*each)]

    def ask(self, method, path, body=None):
        content = json.dumps(body).encode() if body else b""
        reply = Request(self.proxy.upstream, method, path, body=content).forward()
        assert reply.status in (200, 404), reply
        return json.loads(reply.body) if reply.status == 200 else None

    def produce(self, *fields, name="Parcel", subject=None, **more):
        """Registers a schema as a producer would."""
        schema = json.dumps({"type": "record", "name": name, "fields": list(fields)})
        return self.ask("POST", f"/subjects/{subject or self.subject}/versions", {"schema": schema, **more})["id"]

    def stored(self, subject=None):
        path = f"/subjects/{subject or self.subject}/versions"
        return [self.ask("GET", f"{path}/{number}") for number in self.ask("GET", path) or []]

    def look_up(self, contract):
        """The id that a producer gets for the compiled file."""
        return (self.ask("POST", f"/subjects/{self.subject}", {"schema": compiled(contract)}) or {}).get("id")

    @property
    def level(self):
        return (self.ask("GET", f"/config/{self.subject}") or {}).get("compatibilityLevel")

    @property
    def history(self):
        subject = contract_subject(self.name)
        return ContractHistory.of(
            subject, [(each["version"], Entry.from_schema(each["schema"])) for each in self.stored(subject)]
        )

    @property
    def versions(self):
        return [each.version for each in self.history.releases]
