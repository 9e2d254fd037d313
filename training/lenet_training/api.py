    is_review = isinstance(data, str | os.PathLike) and are_results(Path(data).expanduser())
    folder = None if out is None else Path(out).expanduser()
    run = partial(pipeline.trained, specimens=specimens, device=device, progress=progress)

    def recipe_for(usual_start: Callable[[], str]) -> Recipe:
        if isinstance(recipe, Recipe):
            return recipe
        name, first = os.fspath(recipe), _text(start)
        return load_recipe(name, seed=seed, passes=passes, start=first, usual_start=usual_start, for_review=is_review)

    source = data if isinstance(data, Source) else Source(_text(data), _text(labels), split, label_column, transposed)
    if is_review:
        if source != Source(source.path):
            raise TrainingError(f"{data} has its labels from its review; leave out the options for a dataset")
        return reviews.learned(Path(str(source.path)).expanduser(), recipe_for, run, folder, device, progress)
    if not folder:
        raise TrainingError("give a folder for the run with --out")
    return run(recipe_for(source.shipped_start), source, folder)


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)
