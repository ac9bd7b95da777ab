"""`report.html`: one file that works offline."""

from importlib.resources import files as package_files

import jinja2

from catdrift.io import files
from catdrift.report import content
from catdrift.report.story import Story
from catdrift.state.output import REPORT


def render(story: Story) -> str:
    def asset(name: str) -> str:
        return package_files("catdrift.report").joinpath(name).read_text(encoding="utf-8")

    streams, count = content.streams(story)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(asset("page.html")).render(
        story=story,
        streams=streams,
        stream_count=count,
        style=asset("page.css"),
        script="\n".join(map(asset, ["charts.js", "page.js"])),
    )


def write_report(story: Story) -> str:
    path = files.join(story.results.folder, REPORT)
    files.write(path, render(story).encode(), content_type="text/html")
    return path
