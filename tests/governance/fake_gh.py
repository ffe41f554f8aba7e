"""Stands in for `gh api` on the comments of pull request 7, which it keeps in comments.json, two to a page."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["api"])
parser.add_argument("path")
parser.add_argument("--method", default="GET")
parser.add_argument("--field")
parser.add_argument("--jq")
parser.add_argument("--paginate", action="store_true")
parser.add_argument("--silent", action="store_true")
call = parser.parse_args()

store = Path("comments.json")
comments = json.loads(store.read_text())
body = call.field and Path(call.field.removeprefix("body=@")).read_text()
if call.method == os.environ.get("FAILING_METHOD"):
    sys.exit("gh: HTTP 502")

match call.method, call.path.removeprefix("repos/acme/shop/issues/").split("/"):
    case "GET", ["7", "comments"]:
        for start in range(0, len(comments) if call.paginate else 1, 2):
            subprocess.run(["jq", "-r", call.jq], input=json.dumps(comments[start : start + 2]), text=True, check=True)
    case "POST", ["7", "comments"]:
        comments.append({"id": 100 + len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
    case "PATCH", ["comments", number]:
        [comment] = [each for each in comments if each["id"] == int(number)]
        comment["body"] = body
    case _:
        sys.exit("gh: HTTP 404")
store.write_text(json.dumps(comments))
