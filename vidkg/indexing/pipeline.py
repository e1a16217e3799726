"""The one place that says which triples each camera and video gets."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

from pyoxigraph import NamedNode

from vidkg.attributes.concepts import VisualConcept, visual_concepts
from vidkg.graph import iris
from vidkg.graph.draft import Draft
from vidkg.graph.index import Generation, Index, Stamp
from vidkg.graph.parts import Part
from vidkg.graph.vectors import VectorDraft
from vidkg.indexing.cache import clear_cache, forget_videos
from vidkg.indexing.describe import describe_camera, describe_footage
from vidkg.indexing.encoders import is_available
from vidkg.indexing.footage import Footage, camera_footage
from vidkg.indexing.happenings import describe_setup, event_parts
from vidkg.indexing.layout import Setup
from vidkg.indexing.learned import learned_parts
from vidkg.indexing.recognising import Recognition
from vidkg.indexing.version import code_version
from vidkg.indexing.watching import CameraWatch
from vidkg.reasoning.inference import infer
from vidkg.reasoning.marks import retract
from vidkg.storage import learned
from vidkg.storage.catalogue import Catalogue
from vidkg.storage.entries import Camera
from vidkg.storage.files import fingerprint
from vidkg.storage.folder import LibraryFolder


def video_parts(watch: CameraWatch, footage: Footage) -> dict[str, Part]:
    """The parts of a video's graph. Each is made again only when its inputs change."""
    objects = Part(watch.inputs(footage), lambda: describe_footage(watch.watched(footage)))
    return {"objects": objects, **event_parts(watch, footage)}


def camera_parts(camera: Camera, setup: Setup, footage: list[Footage]) -> dict[str, Part]:
    views = sorted({each.view for each in footage})
    drawn_on = {drawing.video_id for drawing in setup.drawings}
    view_of = {each.video.id: each.view for each in footage if each.video.id in drawn_on}
    places = partial(describe_setup, camera, setup, view_of)
    return {
        "camera": Part((camera, views), lambda: describe_camera(camera, views)),
        "places": Part((camera, setup.drawings, view_of), places),
    }


def derive(
    folder: LibraryFolder,
    catalogue: Catalogue,
    index: Index,
    base: Generation | None,
) -> Draft:
    """A draft that shows the catalogue: `base` with its stale cameras redone, or all anew."""
    if base is None:
        clear_cache(folder)
    lacking = "\n".join(name for name in catalogue.encoders() if not is_available(name))
    stamp = Stamp(code_version(), catalogue.revision(), lacking, catalogue.last_removal())
    draft = Draft(index, base, stamp, before_edit=retract)
    with ExitStack() as on_error:
        on_error.enter_context(closing(draft))
        vectors = VectorDraft(draft.folder, base.path if base else None)
        _derive_cameras(folder, catalogue, draft, vectors)
        vectors.finish()
        if base and base.stamp().last_removal != stamp.last_removal:
            draft.scrub()
        infer(draft.store, catalogue.ontologies(), draft.changed, catalogue.video_by_id)
        on_error.pop_all()
    return draft


def _derive_cameras(
    folder: LibraryFolder, catalogue: Catalogue, draft: Draft, vectors: VectorDraft
) -> None:
    manifest = draft.manifest
    graphs_before = {graph for graphs in manifest.camera_graphs.values() for graph in graphs}
    visual = visual_concepts(catalogue.ontologies())  # a new one bears on every camera
    revisions = {
        str(key): fingerprint(revision, visual)
        for key, revision in catalogue.camera_revisions().items()
    }
    graphs = {}
    for camera in catalogue.cameras():
        key = str(camera.id)
        if manifest.camera_revisions.get(key) == revisions[key]:
            graphs[key] = manifest.camera_graphs[key]
        else:
            graphs[key] = _derive_camera(folder, catalogue, camera, visual, draft, vectors)
    manifest.camera_revisions, manifest.camera_graphs = revisions, graphs
    gone = sorted(graphs_before.difference(*graphs.values()))
    for graph in gone:
        draft.drop(NamedNode(graph))
    removed = list(filter(None, map(iris.video_id, gone)))
    for video_id in removed:
        vectors.drop(video_id)
    forget_videos(folder, removed)


def _derive_camera(
    folder: LibraryFolder,
    catalogue: Catalogue,
    camera: Camera,
    visual: Sequence[VisualConcept],
    draft: Draft,
    vectors: VectorDraft,
) -> list[str]:
    with camera_footage(folder, catalogue.videos(camera)) as footage:
        watch = CameraWatch(footage, Setup.of(catalogue, camera))
        models, findings = learned.models(catalogue.db), learned.findings(catalogue.db, camera)
        recognition = Recognition(folder, watch, footage, visual)
        for each in footage:
            parts = video_parts(watch, each)
            parts |= learned_parts(watch, each, models, findings[each.video.id])
            draft.put(iris.video(each.video.id), recognition.parts(each, parts))
            recognition.put_vectors(each, vectors)
        draft.put(iris.camera(camera.name), camera_parts(camera, watch.setup, footage))
    return [*(iris.video(each.video.id).value for each in footage), iris.camera(camera.name).value]
