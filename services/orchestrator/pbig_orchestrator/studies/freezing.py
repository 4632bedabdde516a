"""Checks a spec against the models, uploads and studies that it names, and pins them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from pbig.errors import InvalidInputError, NotFoundError
from pbig.rpc.clients import GeneratorClient, ModelInfo
from pbig.search.interview import askable
from pbig.studies.spec import StudySpec
from pbig.studies.study import Frozen, FrozenArm, Subject
from pbig_orchestrator.repositories.studies import StudyRepository
from pbig_orchestrator.repositories.uploads import Uploads


class Freezer:
    def __init__(
        self, records: StudyRepository, generator: GeneratorClient, uploads: Uploads
    ) -> None:
        self._records, self._generator, self._uploads = records, generator, uploads

    async def freeze(self, spec: StudySpec) -> Frozen:
        if spec.source:
            return await self._freeze_from(spec, spec.source)
        named = (f"arms.{i}.model" for i, arm in enumerate(spec.arms) if arm.model == spec.model)
        with blaming(next(named, "model")):
            model = await self._generator.model(spec.model)
        for i, picture in enumerate(spec.pictures):
            with blaming(f"pictures.{i}"):
                await self._uploads.read(picture)
        with blaming("condition"):
            space = await self._generator.conditioned(model, spec.condition)
        return Frozen(
            pbig_version=version("pbig"),
            model_version=model.version,
            space=space,
            arms=[await self._freeze_arm(spec, i, model) for i in range(len(spec.arms))],
        )

    async def _freeze_arm(self, spec: StudySpec, i: int, model: ModelInfo) -> FrozenArm:
        """`model` is the study's own."""
        if (name := spec.model_in(arm := spec.arms[i])) != spec.model:
            with blaming(f"arms.{i}.model"):
                model = await self._generator.model(name)
        with blaming(f"arms.{i}.condition"):
            space = await self._generator.conditioned(model, spec.condition | arm.condition)
        parts = model.parts_for(arm.strategy, arm.settings) if arm.parts else ()
        if arm.parts and not parts:
            raise InvalidInputError(
                f"arms.{i}.parts: this arm's search on {model.name} has no embedding with "
                f"parts. Learn one with `pbig jobs embedding {model.name}`"
            )
        if arm.interview and not askable(space):
            raise InvalidInputError(
                f"arms.{i}.interview: this arm's search on {model.name} has no open attribute "
                "to ask about"
            )
        if arm.aids.upload and model.space.is_large:
            raise InvalidInputError(
                f"arms.{i}.aids.upload: a search on {model.name} can't start from a picture"
            )
        return FrozenArm(
            model_version=model.version,
            has_discriminator=model.has_discriminator,
            image_size=model.image_size,
            space=space,
            parts=parts,
            interviewer=model.interviewer_for(arm.strategy) if arm.interview else None,
            **model.pinned_for(arm.strategy, arm.settings),
        )

    async def _freeze_from(self, spec: StudySpec, source_id: str) -> Frozen:
        """Freezes a study that shows the results which another has so far."""
        with blaming("source"):
            source = await self._records.study(source_id)
        found: dict[int, dict[str, Subject]] = {}
        async for participant in self._records.participants(source.id):
            place, target = participant.held_place, participant.target
            if participant.status == "completed" and place is not None and target is not None:
                id = source.shared_search_of(place) or participant.id
                found.setdefault(target, {})[id] = Subject(id=id, arm=participant.arm)
        subjects = {target: list(by_id.values()) for target, by_id in sorted(found.items())}
        frozen = spec.flow.frozen_from(spec, source, subjects)
        return frozen.model_copy(update={"pbig_version": version("pbig")})


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except (InvalidInputError, NotFoundError) as error:
        raise InvalidInputError(f"{field}: {error}") from error
