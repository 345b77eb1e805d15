"""A loopback server that speaks each search service's protocol."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

FEED = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"
 xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
 <opensearch:totalResults>{}</opensearch:totalResults>{}</feed>"""
ENTRY = """<entry><id>http://arxiv.org/abs/2101.00001v2</id><title>How Bees
   Dance</title><summary> Bees waggle. </summary><published>2021-01-04T10:00:00Z</published>
 <author><name>Ada Ito</name></author><arxiv:doi>10.1000/BEE</arxiv:doi></entry>"""
ARTICLES = """<!DOCTYPE PubmedArticleSet SYSTEM "pubmed.dtd"><PubmedArticleSet>
<PubmedBookArticle><BookDocument><PMID>8</PMID><Book><BookTitle>Hives</BookTitle>
 <PubDate><Year>1999</Year></PubDate></Book></BookDocument></PubmedBookArticle>
<PubmedArticle><MedlineCitation><PMID>7</PMID><Article><Journal><JournalIssue><PubDate>
 <MedlineDate>2021 Jan-Feb</MedlineDate></PubDate></JournalIssue><Title>Apis</Title></Journal>
 <ArticleTitle>How <i>bees</i> dance.</ArticleTitle><Abstract>
 <AbstractText Label="AIM">CO<sub>2</sub>.</AbstractText><AbstractText>Waggle.</AbstractText>
 </Abstract><AuthorList><Author><LastName>Ito</LastName><ForeName>Ada</ForeName></Author>
 <Author><CollectiveName>Hive Group</CollectiveName></Author></AuthorList></Article>
 </MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType="doi">10.1000/bee</ArticleId>
 </ArticleIdList></PubmedData></PubmedArticle></PubmedArticleSet>"""
WORK = {
    "id": "https://openalex.org/W1",
    "doi": "https://doi.org/10.1000/bee",
    "title": "The dance of <i>Apis</i>",
    "publication_year": 2021,
    "authorships": [{"author": {"display_name": "Ada Ito"}}],
    "primary_location": {"source": {"display_name": "Apis"}},
    "abstract_inverted_index": {"bees": [0, 2], "follow": [1]},
}
BARE_WORK = dict.fromkeys(WORK) | {"id": "https://openalex.org/W2"}
HIT = {"title": "Waggle dance", "pageid": 1, "snippet": '<span class="m">Bees</span> &amp; hives'}
FOUND = {
    "/arxiv/api/query": FEED.format(1, ENTRY),
    "/openalex/works": {"meta": {"count": 2}, "results": [WORK, BARE_WORK]},
    "/pubmed/entrez/eutils/esearch.fcgi": {"esearchresult": {"count": "2", "idlist": ["7", "8"]}},
    "/pubmed/entrez/eutils/efetch.fcgi": ARTICLES,
    "/wikipedia/en/w/api.php": {"query": {"search": [HIT]}},
    "/wikipedia/zh/w/api.php": {"query": {"search": [HIT | {"title": "蜜蜂"}]}},
    "/tavily/search": {"results": [{"title": "Hi", "url": "https://b.test/", "content": "Bees."}]},
}
EMPTY = {
    "arxiv": FEED.format(0, ""),
    "openalex": {"meta": {"count": 0}, "results": []},
    "pubmed": {"esearchresult": {"count": "0", "idlist": []}},
    "wikipedia": {"query": {"searchinfo": {"totalhits": 0}, "search": []}},
    "tavily": {"results": []},
}


@dataclass
class Request:
    path: str
    fields: dict
    headers: dict


class Services(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.queued, self.silent = [], {name: [] for name in EMPTY}, set()
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, name, body="", status=200, times=1, headers=None):
        self.queued[name] += [(status, headers or {}, body)] * times

    def handle_error(self, request, client_address):
        """A client that has given up is expected."""

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(sent) if sent.startswith("{") else dict(parse_qsl(sent or url.query))
        self.server.requests.append(Request(url.path, fields, dict(self.headers)))
        name = url.path.split("/")[1]
        if name in self.server.silent:
            self.server.released.wait(30)
        queued = self.server.queued[name]
        status, headers, body = queued.pop(0) if queued else (200, {}, FOUND[url.path])
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
