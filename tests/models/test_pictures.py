"""A model that takes images looks at files, pages and plots; what it reads there is marked."""

import base64
import io
import json
import re
import zipfile

import numpy as np
import pytest
from langchain_classic.agents import AgentExecutor
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from research_assistant.display.terminal import show_events
from research_assistant.events import Notice
from research_assistant.models.vision import Vision
from research_assistant.testing import ScriptedChatModel, tool_call
from research_assistant.tools.files import FilesTool
from tests.chat_server import TOOL_STYLES, Failure, Raw, answers, calls, native, says
from tests.models import services

READ = {"action": "read", "filepath": "gel.png"}
RED = (200, 0, 0)


@pytest.fixture(autouse=True)
def files(sample):
    for name, colour in {"gel.png": RED, "blot.png": "blue"}.items():
        Image.new("RGB", (3000, 1500), colour).save(sample / name)
    with PdfPages(sample / "paper.pdf") as pdf:
        for caption in ("We enrolled 412 adults.", "Table 2. Results for 412 adults."):
            figure = Figure(figsize=(6, 8))
            figure.text(0.1, 0.9, caption)
            if caption.startswith("Table"):
                figure.add_axes((0, 0, 1, 0.8), frameon=False, xticks=[], yticks=[]).imshow(
                    np.full((8, 8, 3), RED, np.uint8), aspect="auto"
                )
            pdf.savefig(figure)


@pytest.fixture
def notices(monkeypatch):
    told = []
    monkeypatch.setattr("research_assistant.agents.sending.Notice", lambda text: keep(text))

    def keep(text):
        told.append(text)
        return Notice(text)

    return told


def find_images(request):
    found = re.findall(r'[",]((?:iVBORw0KGgo|/9j/)[\w+/=-]+)"', json.dumps(request))
    return [Image.open(io.BytesIO(base64.urlsafe_b64decode(data))) for data in found]


def look(name, **more):
    return native(("manage_files", {"action": "look", "filepath": name, **more}))


def verdicts(answer):
    return {check.text: check.verdict for check in answer.checks if check.kind != "citation"}


def refuse_images(server, failure, text, most=0):
    def reply(request):
        return failure if len(find_images(request)) > most else says(text)

    server.otherwise = reply


@pytest.mark.parametrize("style", TOOL_STYLES)
def test_an_image_is_shown_in_every_style_and_only_in_its_turn(make, server, home, style):
    server.script(calls(style, "manage_files", **READ), answers(style, "It is 48.5 kDa [1]."))
    assistant = make(style=style, thread="gels")
    answer = assistant.ask("How heavy is the band?")

    (image,) = find_images(server.requests[-1])
    assert (image.size, image.getpixel((5, 5))) == ((1568, 784), RED)
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles[-1] == "user" != roles[-2]
    assert len(find_images(server.requests[-1]["messages"][-1])) == 1
    assert verdicts(answer) == {"48.5": "seen"}
    assert answer.checks[0].source.picture and answer.checks[0].source.locator == "gel.png"

    server.script(answers(style, "It was 48.5 kDa [1], and the other 77.7 kDa [1]."))
    assert verdicts(assistant.ask("Again?")) == {"48.5": "seen", "77.7": "not_found"}
    assert not find_images(server.requests[-1])
    assert make(thread="gels").history[0] == answer
    assert not any(b"iVBORw0KGgo" in p.read_bytes() for p in home.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("openai", "gpt-4o"),
        ("openai", "gpt-6-astra"),
        ("azure", "mine"),
        ("anthropic", "anthropic:claude-sonnet-5-5"),
        ("anthropic", "anthropic:claude-next"),
        ("gemini", "google_genai:gemini-3.5-flash"),
    ],
)
def test_each_provider_gets_the_picture(make, serve, provider, model):
    server = serve(provider)
    server.script(calls("tools", "manage_files", **READ), says("It is 48.5 kDa [1]."))
    answer = list(make(model=model).stream("How heavy is the band?"))[-1].answer

    assert verdicts(answer) == {"48.5": "seen"}, answer.error
    assert [image.size for image in find_images(server.requests[-1])] == [(1568, 784)]


@pytest.mark.parametrize("capabilities", [["completion", "vision"], ["completion"]])
@pytest.mark.parametrize(("provider", "model"), [("ollama", "ollama:m"), ("ollama-v1", "m")])
def test_ollama_is_asked_as_it_may_drop_a_picture_unsaid(
    make, serve, sample, monkeypatch, provider, model, capabilities
):
    fit = services.Ollama.refusal
    about = Raw({"capabilities": capabilities, "model_info": {}})
    monkeypatch.setattr(
        services.Ollama,
        "refusal",
        lambda self, request: (
            about if self.path == "/api/show" else fit(self, {**request, "messages": []})
        ),
    )
    noise = np.random.default_rng(0).integers(0, 255, (300, 300, 3), np.uint8)
    Image.fromarray(noise).save(sample / "gel.png")
    server = serve(provider)
    server.script(calls("tools", "manage_files", **READ), says("It is 48.5 kDa."))
    answer = make(model=model).ask("How heavy is the band?")

    sees = "vision" in capabilities
    assert len(find_images(server.requests[-1])) == sees
    assert verdicts(answer) == {"48.5": "seen" if sees else "not_found"}, answer.error


def test_a_pictures_bytes_are_not_taken_for_a_prompt_that_was_cut(make, server, sample):
    noise = np.random.default_rng(0).integers(0, 255, (2000, 2000, 3), np.uint8)
    Image.fromarray(noise).save(sample / "gel.png")
    reply = says("It is 48.5 kDa [1].")
    reply.usage = {"prompt_tokens": 3500, "completion_tokens": 10}
    server.script(look("gel.png"), reply)

    assert verdicts(make().ask("How heavy is the band?")) == {"48.5": "seen"}
    assert len(server.requests) == 2 and find_images(server.requests[1])[0].format == "JPEG"


@pytest.mark.parametrize("action", ["look", "read"])
def test_a_page_comes_in_colour_with_its_text(make, server, action):
    text = 'Of 412 adults, 37.2% had "a complete remission" [2]. Also 91.4% did [1]. Not 55.5% [3].'
    server.script(
        calls("tools", "manage_files", action=action, filepath="paper.pdf", page=2),
        calls("tools", "manage_files", action="read", filepath="paper.pdf", page=1),
        says(text),
    )
    answer = make().ask("What are the results?")

    (image,) = find_images(server.requests[-1])
    assert (image.size, image.getpixel((600, 1000))) == ((1176, 1568), RED)
    assert verdicts(answer) == {
        "412": "found",
        "37.2%": "seen",
        "a complete remission": "seen",
        "91.4%": "seen",
        "55.5%": "not_found",
    }
    assert all(check.supported for check in answer.checks if check.kind == "citation")


def test_its_own_plot_is_shown_but_supports_nothing_that_it_typed(make, server):
    code = "import matplotlib.pyplot as plt\nplt.bar(['a'], [820])\nplt.savefig('bars.png')"
    server.script(
        calls("tools", "execute_python_code", code=code),
        look("bars.png"),
        says("The bar is at 820, and the axis ends at 861."),
    )
    answer = make().ask("Plot it.")

    assert len(find_images(server.requests[-1])) == 1
    assert verdicts(answer) == {"820": "not_found", "861": "seen"}


def test_what_was_seen_is_marked_everywhere_and_neither_judged_nor_sent_back(
    make, server, tmp_path, capsys
):
    server.script(look("paper.pdf", page=2), says("Remission was reached by 37.2% of them [2]."))
    answer = show_events(make(verify="repair", judge="self").stream("What are the results?"))

    assert len(server.requests) == 2 and verdicts(answer) == {"37.2%": "seen"}
    shown = [capsys.readouterr().err, answer._repr_html_(), answer.to_markdown()]
    shown += [answer.save(tmp_path / f"a.{kind}").read_text() for kind in ("html", "md", "tex")]
    shown.append(
        zipfile.ZipFile(answer.save(tmp_path / "a.docx")).read("word/document.xml").decode()
    )
    for text in shown:
        assert "Seen in a picture: 37.2" in text and "quotations: 1 not checked" in text
        assert "Not found" not in text and "Found in" not in text
    assert "(seen in a picture)" in shown[1] and 'class="ra-page"' in shown[1]


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "unknown variant `image_url`, expected `text`"),
        Failure(400, "messages[3].content must be a string"),
        Failure(404, "No endpoints found that support image input"),
        Failure(413, "Request Entity Too Large"),
        Failure(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
def test_a_refusal_is_learnt_and_told_to_the_model_and_the_user(make, server, notices, failure):
    server.script(look("gel.png"))
    refuse_images(server, failure, "It is 48.5 kDa [1].")
    assistant = make()
    answer = assistant.ask("How heavy is the band?")

    assert len(server.requests) == 3
    assert "could not be shown to you" in server.requests[-1]["messages"][-1]["content"]
    assert verdicts(answer) == {"48.5": "not_found"}
    assert [(source.picture, source.unseen) for source in answer.sources] == [(False, True)]
    assert "1 picture not seen by the model" in answer.to_markdown()
    assert len(notices) == 1 and "`gel.png`" in notices[0] and failure.message in notices[0]

    server.script(look("blot.png"))
    assert "takes no pictures" in assistant.ask("And this?").steps[0].observation
    assert len(server.requests) == 5


def test_another_fault_is_not_blamed_on_the_picture(make, server):
    server.script(look("gel.png"), *[Failure(400, "Bad day.")] * 2, look("gel.png"), says("Red."))
    assistant = make()

    assert "Bad day." in assistant.ask("What colour?").error
    assert assistant.ask("What colour?").sources[0].picture


def test_one_bad_picture_does_not_blind_a_model_that_has_seen_one(make, server):
    server.script(look("gel.png"), says("Red."), look("blot.png"), Failure(400, "Unsafe image."))
    server.script(look("gel.png"), says("Red."))
    assistant = make()
    assistant.ask("What colour?")
    answer = assistant.ask("And the others?")

    assert [source.picture for source in answer.sources] == [False, True]
    assert [image.getpixel((0, 0)) for image in find_images(server.requests[-1])] == [RED]


def test_a_server_that_takes_one_picture_gets_the_latest(make, server):
    server.script(look("blot.png"), look("gel.png"))
    refuse_images(server, Failure(400, "At most 1 image(s) may be provided."), "Red.", most=1)
    answer = make().ask("What colours?")

    assert [image.getpixel((0, 0)) for image in find_images(server.requests[-1])] == [RED]
    assert [source.picture for source in answer.sources] == [True, True]


def test_a_server_that_takes_no_user_after_a_tool_gets_a_reply_between(make, server):
    def reply(request):
        is_wrong = [message["role"] for message in request["messages"][-2:]] == ["tool", "user"]
        return (
            Failure(400, "Unexpected role 'user' after role 'tool'") if is_wrong else says("Red.")
        )

    server.script(look("gel.png"), reply, reply)

    assert make().ask("What colour?").sources[0].picture
    assert len(find_images(server.requests[-1])) == 1


def test_pictures_count_against_the_context(make, server, sample, notices):
    names = [f"{n}.png" for n in range(6)]
    for n, name in enumerate(names):
        Image.new("RGB", (2000, 2000), (n, 0, 0)).save(sample / name)
    server.script(native(*(("manage_files", READ | {"filepath": n}) for n in names)), says("Dark."))
    answer = make(context_tokens=8192).ask("What colours?")

    images = find_images(server.requests[-1])
    assert [(image.size, image.getpixel((0, 0))[0]) for image in images] == [
        ((1239, 1239), 4),
        ((1239, 1239), 5),
    ]
    assert [source.unseen for source in answer.sources] == [True] * 4 + [False] * 2
    assert json.dumps(server.requests[-1]).count("left out for room") == 4 and len(notices) == 1


def test_the_order_to_answer_joins_the_picture(make, server):
    server.script(look("gel.png"), says("Red."))
    make(max_steps=1, on_limit="generate").ask("What colour?")

    last = server.requests[-1]["messages"][-1]
    assert [block["type"] for block in last["content"]] == ["text", "image_url", "text"]


def test_a_prompt_that_takes_steps_as_text_is_known_to_show_none(make, server):
    server.script(calls("react", "manage_files", **READ), answers("react", "48.5 kDa."))
    answer = make(style="react", prompt="{tools}\n{input}\n{agent_scratchpad}").ask("How heavy?")

    assert "could not be shown to you" in json.dumps(server.requests[-1])
    assert verdicts(answer) == {"48.5": "not_found"} and answer.sources[0].unseen


@pytest.mark.parametrize("style", ["tools", "code"])
@pytest.mark.parametrize("refuses", [False, True])
@pytest.mark.filterwarnings("error:The prompt has changed")
def test_it_is_replayed_with_no_picture_in_the_recording(make, server, tmp_path, style, refuses):
    server.script(calls(style, "manage_files", **READ))
    refuse_images(server, Failure(400, "No images."), "It is 48.5 kDa [1].", most=not refuses)
    recorded = make(style=style, record=tmp_path / "r.jsonl").ask("How heavy?")
    replayed = make(style=style, replay=tmp_path / "r.jsonl").ask("How heavy?")

    assert verdicts(replayed) == {"48.5": "not_found" if refuses else "seen"}
    assert replayed.sources == recorded.sources
    assert "iVBORw0KGgo" not in (tmp_path / "r.jsonl").read_text()


def test_a_model_with_no_vision_is_offered_nothing_new(make, server):
    server.script(calls("tools", "manage_files", **READ), says("I cannot."))
    answer = make(model_options={"profile": {"image_inputs": False}}).ask("How heavy?")

    tools = {tool["function"]["name"]: tool["function"] for tool in server.requests[0]["tools"]}
    assert "look" not in json.dumps(tools["manage_files"])
    assert not find_images(server.requests[-1]) and not any(s.picture for s in answer.sources)


def test_a_stock_executor_shows_the_picture(make):
    replies = [tool_call("manage_files", **READ), "Red."]
    model = ScriptedChatModel(replies=replies, profile={"image_inputs": True})
    own = make(model=model).executor
    AgentExecutor(agent=own.agent, tools=own.tools).invoke({"input": "What colour?"})

    assert len(find_images(model.prompts[-1][-1].content)) == 1


@pytest.fixture
def show(context):
    tool = FilesTool(context=type(context)(**vars(context) | {"vision": Vision()}))

    def show_file(name, **more):
        args = {"action": "look", "filepath": name, **more}
        result = tool.run(args, tool_call_id="1").artifact
        return find_images(result.picture.uri)[0] if result.picture else result.text

    return show_file


def test_images_are_shown_as_a_viewer_shows_them(show, sample):
    Image.fromarray(np.array([[1000, 3000, 5000]], np.uint16)).save(sample / "deep.tif")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(sample / "clear.png")
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Camera"
    Image.new("CMYK", (40, 20)).save(sample / "photo.jpg", exif=exif)
    frames = [Image.new("RGB", (4, 4), colour) for colour in ("blue", RED)]
    frames[0].save(sample / "stack.tif", save_all=True, append_images=frames[1:])

    assert np.asarray(show("deep.tif"))[0, :, 0].tolist() == [0, 128, 255]
    assert show("clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert show("photo.jpg").size == (20, 40) and not show("photo.jpg").getexif()
    assert show("stack.tif", page=2).getpixel((0, 0)) == RED


def test_what_cannot_be_shown_is_explained(show, sample, tmp_path):
    (sample / "half.png").write_bytes((sample / "gel.png").read_bytes()[:200])
    (sample / "gel.png").rename(tmp_path / "outside.png")
    (sample / "link.png").symlink_to(tmp_path / "outside.png")

    assert "damaged" in show("half.png")
    assert "save it as a PNG" in show("latency.csv")
    assert "the last is 2" in show("paper.pdf", page=3)
    assert "There is no `link.png`" in show("link.png")
    assert "outside the workspace" in show("../outside.png")
