"""The figures of docs/benchmarks.md that `ssrt bench` and `ssrt eval` do not give.

python3 scripts/run.py benchmarks --help
"""

import compare
import cues
import detail
import everything
import gpu
import measure
import video

app = measure.app
app.command()(cues.cues)
app.command()(everything.everything)
app.command()(everything.preview)
for name, group in (("compare", compare.app), ("detail", detail.app), ("gpu", gpu.app), ("video", video.app)):
    app.add_typer(group, name=name)
app(prog_name="benchmarks")
