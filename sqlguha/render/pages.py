"""HTML, from templates that escape all that they are given."""


def render(template: str, **values: object) -> str:
    import jinja2

    loader = jinja2.PackageLoader("sqlguha.render")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values)
