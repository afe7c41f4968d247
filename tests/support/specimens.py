"""Small stereo files, made without ssrt's own writers."""

import base64
import hashlib
import io
import json
import struct
import zlib
from fractions import Fraction

import av
import numpy as np
from helpers import noise, program, run
from PIL import Image
from skimage.feature import match_template

from ssrt.media.example import VIEWS

RED, BLUE = (200, 40, 40), (40, 40, 200)


def eyes(height=16, width=24):
    """A reddish left view and a bluish right one, each darker in its top left quarter."""
    views = np.empty((2, height, width, 3), np.uint8)
    views[0], views[1] = RED, BLUE
    views[:, : height // 2, : width // 2] //= 2
    return views


def assert_eyes(views, height=16, width=24):
    """The views are those of `eyes`, in order and upright, at this size."""
    for view, expected in zip(views, eyes(height, width), strict=True):
        assert view.shape == expected.shape
        assert np.median(np.abs(view / (257 if view.itemsize == 2 else 1) - expected)) < 6
        assert view[: height // 3, : width // 3].mean() < 0.7 * view[-height // 3 :].mean()


def encoded(pixels, form="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, form, quality=95, **options)
    return buffer.getvalue()


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def exif(orientation=1):
    tags = Image.Exif()
    tags.update(
        {
            0x010F: "Maker",
            0x0112: orientation,
            0x8769: {0xA002: 24, 0xA003: 16, 0x9003: "2020:01:02 03:04:05"},
        }
    )
    return tags


def mpo(images, kinds=(0x020002, 0x020002), viewpoints=(1, 2), order="<", padding=b""):
    """JPEGs behind an MPF index."""

    def directory(entries, link=0):
        listed = b"".join(struct.pack(order + "HHII", *entry) for entry in entries)
        return struct.pack(order + "H", len(entries)) + listed + struct.pack(order + "I", link)

    head = b"MPF\0" + (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", 8)
    own = [directory([(0xB101, 4, 1, number)]) for number in viewpoints]
    later = [
        image[:2] + segment(0xE2, head + tags) + image[2:]
        for image, tags in zip(images[1:], own[1:], strict=True)
    ]

    def first(table):
        index = directory([(0xB001, 4, 1, len(images)), (0xB002, 7, len(table), 38)], 38 + len(table))
        return images[0][:2] + segment(0xE2, head + index + table + own[0]) + images[0][2:]

    table, place = b"", 0
    for kind, size in zip(kinds, [len(first(bytes(16 * len(images)))), *map(len, later)], strict=True):
        table += struct.pack(order + "IIII", kind, size, place and place - 10, 0)
        place += size + len(padding)
    return padding.join([first(table), *later])


def jps(pixels, flags, layout):
    return encoded(pixels, extra=segment(0xE3, b"_JPSJPS_" + bytes([0, 4, 0, flags, layout, 1, 0, 0])))


def png_with_ster(pixels, mode):
    data, chunk = encoded(pixels, "PNG"), b"sTER" + bytes([mode])
    return data[:33] + struct.pack(">I", 1) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


def cardboard(left, right, kind='GPano:FullPanoWidthPixels="48" GPano:CroppedAreaImageWidthPixels="24"'):
    def packet(attributes):
        names = {"GPano": "panorama", "GImage": "image", "GAudio": "audio", "GFocus": "focus"}
        spaces = "".join(
            f' xmlns:{key}="http://ns.google.com/photos/1.0/{name}/"' for key, name in names.items()
        )
        return (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            f'<rdf:Description xmlns:xmpNote="http://ns.adobe.com/xmp/note/"{spaces} {attributes}/>'
            "</rdf:RDF></x:xmpmeta>"
        ).encode()

    extended = packet(
        f'GImage:Data="{base64.b64encode(encoded(right)).decode().rstrip("=")}" GAudio:Data="c291bmQ="'
    )
    identity = hashlib.md5(extended).hexdigest().upper()
    prefix = b"http://ns.adobe.com/xmp/extension/\0" + identity.encode()
    pieces = [
        segment(0xE1, prefix + struct.pack(">II", len(extended), place) + extended[place : place + 500])
        for place in reversed(range(0, len(extended), 500))
    ]
    main = packet(
        f'{kind} GImage:Mime="image/jpeg" GAudio:Mime="audio/mp4" xmpNote:HasExtendedXMP="{identity}"'
    )
    return encoded(left, xmp=main, extra=b"".join(pieces))


def exiftool(path, *options):
    """Tags by `group:name`, as ExifTool reads them."""
    return json.loads(run(program("exiftool"), "-json", "-G1", "-a", *options, path))[0]


SUBTITLES = b"1\n00:00:00,100 --> 00:00:00,300\nHello\n\n2\n00:00:00,500 --> 00:00:00,600\nAgain\n"


def numbered_frames(count, height=32, width=64):
    """Side by side `eyes`, with a white bar along the bottom that grows with the frame's number."""
    frames = np.repeat(np.hstack(eyes(height, width // 2))[None], count, axis=0)
    for number, frame in enumerate(frames):
        frame[-4:, : number % width] = 255
    return frames


def write_video(
    path,
    frames,
    codec="libx264",
    *,
    times=None,
    form="yuv420p",
    tag=None,
    sound=False,
    subtitles=False,
    **more,
):
    """`times` are in milliseconds. `more` may have `colours`, `rate` and `rotation`."""
    with av.open(str(path), "w") as file:
        options = {} if codec == "ffv1" else {"crf": "4"}
        options |= {"x265-params": "log-level=none"} if codec in ("libx265", "hevc") else {}
        video = file.add_stream(codec, rate=more.get("rate", 25), options=options)
        context = video.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.time_base, video.time_base = form, Fraction(1, 1000), Fraction(1, 1000)
        colours = more.get("colours", (2, 0, 2, 2))
        context.colorspace, context.color_range, context.color_primaries, context.color_trc = colours
        video.metadata.update({"stereo_mode": tag} if tag else {})
        file.metadata["title"] = "Été"
        if "rotation" in more:
            video.set_display_rotation(more["rotation"])
        if sound:
            audio = file.add_stream(
                "libopus" if str(path).endswith("webm") else "aac", rate=48000, layout="mono"
            )
            audio.metadata["language"] = "fra"
        if subtitles:
            with av.open(io.BytesIO(SUBTITLES), format="srt") as source:
                text = file.add_stream_from_template(source.streams[0])
                for packet in filter(lambda each: each.size, source.demux()):
                    packet.stream = text
                    file.mux(packet)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.itemsize == 1 else "rgb48le")
            frame.colorspace, frame.color_range = colours[:2]
            frame = frame.reformat(format=form)
            frame.pts, frame.time_base = times[number] if times else 40 * number, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if sound:
            wave = av.AudioFrame.from_ndarray(
                noise(1, 1920 * len(frames), None) / np.float32(512), "flt", "mono"
            )
            wave.rate, wave.pts = 48000, 0
            file.mux([*audio.encode(wave), *audio.encode()])


def decoded_frames(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def packets(path, kind):
    """The time and the bytes of each packet of the first stream of a kind."""
    with av.open(str(path)) as file:
        found = file.demux(**{kind: 0})
        return [(round(float(each.pts * each.time_base), 4), bytes(each)) for each in found if each.size]


def bars(path, scale=2):
    """The numbers of `numbered_frames` at `scale` times their size."""
    return [round((each.to_ndarray(format="gray")[-3] > 190).sum() / scale) for each in decoded_frames(path)]


def ffmpeg(command):
    run(program("ffmpeg"), "-v", "error", "-y", *command.split())


def ffprobe(path, kind="v"):
    """The first stream of a kind as ffprobe sees it, with the side data of the stream and its first frame."""
    options = f"-v error -of json -show_streams -show_frames -read_intervals %+#3 -select_streams {kind}:0"
    found = json.loads(run(program("ffprobe"), *options.split(), path))
    stream, side = found["streams"][0], [*found["frames"][0].get("side_data_list", [])]
    return stream | {each["side_data_type"]: each for each in side + stream.get("side_data_list", [])}


def info(cli, *paths):
    result = cli("info", *paths, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def scene(width=320, seed=0):
    """The bundled pair, which is rectified, at this width. Odd seeds turn it upside down."""
    views = [Image.open(path).convert("RGB") for path in VIEWS]
    size = width, round(width * views[0].height / views[0].width / 2) * 2
    return [
        np.array(view.resize(size, Image.Resampling.LANCZOS))[:: -1 if seed % 2 else 1].copy()
        for view in views
    ]


def drawn_scene(seed, width=256, height=192):
    """Two views of textured discs before a ground that comes nearer towards the bottom."""
    draw = np.random.default_rng(seed)

    def texture():
        size = width + 64, height
        grains = (
            Image.fromarray(noise(height // grain, size[0] // grain, None, draw.integers(1 << 30)))
            for grain in (3, 9, 32)
        )
        grey = np.mean([each.resize(size, Image.Resampling.BICUBIC) for each in grains], axis=0)
        return ((grey[..., None] - 128) * 1.5 + draw.uniform(70, 190, 3)).clip(20, 255)

    y, x = np.indices((height, width))
    ground, views = texture(), []
    discs = [
        (texture(), *draw.uniform((0.2, 0.25, 0.07), (0.8, 0.75, 0.14)) * (width, height, width))
        for _ in range(5)
    ]
    for sign in (-0.5, 0.5):
        columns = 32 + x + sign * 0.025 * width * y / height
        whole, part = columns.astype(int), (columns % 1)[..., None]
        view = ground[y, whole] * (1 - part) + ground[y, whole + 1] * part
        for layer, (picture, across, down, radius) in enumerate(discs):
            columns = x + round(sign * width * (0.035 + 0.006 * layer))
            view = np.where(
                (np.hypot(columns - across, y - down) < radius)[..., None], picture[y, 32 + columns], view
            )
        views.append(view.round().astype(np.uint8))
    return views


def in_circle(view):
    """A square view as a fisheye lens gives it."""
    return view * (np.hypot(*(np.indices(view.shape[:2]) - len(view) / 2)) < 0.48 * len(view))[..., None]


def framed(views, border=14, colour=255):
    """Views side by side on a page, with one border's width around and between them."""
    first, second = (
        np.pad(view, ((border,) * 2, (border, 0), (0, 0)), constant_values=colour) for view in views
    )
    return np.pad(np.hstack([first, second]), ((0, 0), (0, border), (0, 0)), constant_values=colour)


def likeness(view, wanted):
    """The correlation of a view's middle with a wanted view, at the place where they fit best."""
    view, wanted = (each.mean(axis=2) / np.iinfo(each.dtype).max for each in (view, wanted))
    height, width = view.shape
    return match_template(wanted, view[height // 5 : -height // 5, width // 5 : -width // 5]).max()


def assert_views(found, views):
    """The two found views, at their input's scale, are these two and in this order."""
    for got, own, other in zip(found, views, views[::-1], strict=True):
        assert likeness(got, own) > max(likeness(got, other), 0.75)
