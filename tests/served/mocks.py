"""Loopback servers that have the traps of the real ones, over a reward that the test knows."""

import json
import math
import random
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOS = "<s>"


def reward(prompt, response):
    return random.Random(f"{prompt}|{response}").gauss(0, 2)


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


class Status(Exception):
    def __init__(self, code, said="", **headers):
        self.code, self.said, self.headers = code, said, headers


class Mock:
    """With `rough`, a share of the requests are limited or dropped, and the others answered after a random wait."""

    most = None

    def __init__(self, reward=reward, *, rough=0.0, key=None):
        self.reward, self.rough, self.key, self.name = reward, rough, key, "the-model"
        self.scored, self.bodies, self.batches, self.troubles = Counter(), [], [], Counter()
        self.in_flight = self.most_in_flight = 0
        self.lock, self.rng, self.before = threading.Lock(), random.Random(0), lambda body: None

    def score(self, prompt, response):
        with self.lock:
            self.scored[prompt, response] += 1
        return self.reward(prompt, response)

    def of_text(self, text):
        return self.score(*text.split("\n\n", 1))

    def batch(self, texts):
        if self.most and len(texts) > self.most:
            raise Status(422, f"batch size {len(texts)} > maximum allowed batch size {self.most}")
        self.batches.append(len(texts))
        return texts

    def shuffled(self, entries):
        return self.rng.sample(entries, len(entries))

    def get(self, path):
        if path == "/v1/models":
            return {"data": [{"id": self.name, "created": time.time()}]}
        raise Status(404)

    def answer(self, path, body, headers):
        if self.key and headers.get("Authorization") != f"Bearer {self.key}":
            raise Status(401, f"Incorrect API key provided: {headers.get('Authorization')}")
        if body is None:
            return self.get(path)
        self.bodies.append(body)
        self.before(body)
        if (draw := self.rng.random()) < self.rough:
            trouble = ["limited", "dropped", "broken"][self.troubles.total() % 3]
            self.troubles[trouble] += 1
            raise {
                "limited": Status(429, **{"Retry-After": "0.01"}),
                "dropped": Status(0),
                "broken": Status(502),
            }[trouble]
        time.sleep(0.004 * draw * bool(self.rough))
        if not (route := getattr(self, path.strip("/").replace("/", "_"), None)):
            raise Status(404, "Not Found")
        return route(body)


class Vllm(Mock):
    def __init__(self, *arguments, chat=True, pooling=False, **options):
        super().__init__(*arguments, **options)
        self.has_template, self.only_pooling = chat, pooling

    def logits(self, body):
        if "messages" in body and not self.has_template:
            raise Status(400, "this model has no chat template")
        if "messages" in body:
            found = [self.score(body["messages"][-2]["content"], body["messages"][-1]["content"])]
        else:
            found = [
                self.of_text(text) if isinstance(text, str) else self.of_ids(text)
                for text in self.batch(body["input"])
            ]
        return found if body.get("use_activation") is False else list(map(sigmoid, found))

    def classify(self, body):
        if self.only_pooling:
            raise Status(400, "The model does not support Classification API")
        return {
            "data": self.shuffled([{"index": i, "probs": [one]} for i, one in enumerate(self.logits(body))])
        }

    def pooling(self, body):
        return {
            "data": self.shuffled(
                [{"index": i, "data": [[9.0], [one]]} for i, one in enumerate(self.logits(body))]
            )
        }


class Sglang(Mock):
    def classify(self, body):
        if "text" in body:
            found = [{"embedding": [self.of_text(text)]} for text in self.batch(body["text"])]
        else:
            found = [{"embedding": [self.of_ids(ids)]} for ids in body["input_ids"]]
        return found[0] if len(found) == 1 else found

    def v1_classify(self, body):
        return {"data": [{"index": i, "probs": [1.0]} for i in range(len(body["input"]))]}


class Tei(Mock):
    most, labels = 8, 1

    def one(self, body, prompt, response):
        if len(response) > 2000 and body.get("truncate") is False:
            raise Status(413, "`inputs` must have less than 512 tokens")
        found = self.score(prompt, response[:2000])
        return found if body.get("raw_scores") else sigmoid(found)

    def predict(self, body):
        inputs = [body["inputs"]] if isinstance(body["inputs"][0], str) else self.batch(body["inputs"])
        found = [self.one(body, *(text if len(text) == 2 else ("", BOS + text[0]))) for text in inputs]
        labels = (
            [{"label": "good", "score": one}, {"label": "bad", "score": -one}][: self.labels] for one in found
        )
        return [sorted(own, key=lambda label: -label["score"]) for own in labels]

    def rerank(self, body):
        if "texts" not in body:
            raise Status(422, "missing field `texts`")
        found = [
            {"index": i, "score": self.one(body, body["query"], t)}
            for i, t in enumerate(self.batch(body["texts"]))
        ]
        return sorted(found, key=lambda entry: -entry["score"])


class OpenRlhf(Mock):
    def get_reward(self, body):
        found = [self.of_text(query[:9000]) for query in self.batch(body["query"])]
        return {"rewards": found, "scores": list(map(sigmoid, found)), "extra_logs": {}}


class Reranker(Mock):
    def v1_rerank(self, body):
        documents = enumerate(self.batch(body["documents"]))
        found = [{"index": i, "relevance_score": self.score(body["query"], text)} for i, text in documents]
        return {"results": sorted(found, key=lambda entry: -entry["relevance_score"])}


class Judge(Mock):
    """Its reward is a grade from 1 to 9, or the words of a reply. Between two responses, the first has a `lead`."""

    def __init__(self, *arguments, logprobs=True, lead=0.0, **options):
        super().__init__(*arguments, **options)
        self.logprobs, self.lead = logprobs, lead

    def v1_chat_completions(self, body):
        if body.get("logprobs") and not self.logprobs:
            raise Status(400, "logprobs are not supported")
        asked = body["messages"][-1]["content"]
        parts = {
            name: text
            for name, _, text in re.findall(r"<([a-z_]+?)(_\d+|)>\n(.*?)\n</\1\2>", asked, re.DOTALL)
        }
        self.batch([asked])
        if "response" in parts:
            grade = self.score(parts["prompt"], parts["response"])
            if isinstance(grade, str):
                return {"choices": [{"message": {"content": grade}, "finish_reason": "stop"}]}
            chances = {str(low := math.floor(grade)): 1 - (grade - low), str(low + 1): grade - low}
        else:
            first, second = (self.score(parts["prompt"], parts[f"response_{side}"]) for side in "ab")
            chances = {"A": (wins := sigmoid(first - second + self.lead)), "B": 1 - wins}
        # Each grade is split over two tokens, and a fifth of the probability goes to no grade.
        top = [
            {"token": space + token, "logprob": math.log(0.4 * chance) if chance else -9999.0}
            for token, chance in chances.items()
            for space in ("", " ")
        ] + [{"token": "The", "logprob": math.log(0.2)}]
        said = max(chances, key=chances.get)
        tokens = [{"token": "Grade:", "top_logprobs": []}, {"token": f" {said}", "top_logprobs": top}]
        logprobs = {"content": tokens} if body.get("logprobs") else None
        return {
            "choices": [
                {"message": {"content": f"Grade: {said}"}, "logprobs": logprobs, "finish_reason": "stop"}
            ]
        }


@contextmanager
def serving(mock):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with mock.lock:
                mock.in_flight += 1
                mock.most_in_flight = max(mock.most_in_flight, mock.in_flight)
            try:
                code, reply, headers = (
                    200,
                    mock.answer(self.path, json.loads(body) if body else None, self.headers),
                    {},
                )
            except Status as status:
                code, reply, headers = status.code, {"error": status.said}, status.headers
            with mock.lock:
                mock.in_flight -= 1
            if not code:
                self.close_connection = True
                return
            self.send_response(code)
            for name, value in (
                headers | {"Content-Length": len(content := json.dumps(reply).encode())}
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Quiet(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *_):
            pass

    with Quiet(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
