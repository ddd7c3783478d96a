"""Adapt pages that are written for a code host to the MkDocs site."""

import re
from pathlib import Path


def on_page_markdown(markdown, page, config, files):
    folder, docs = Path(page.file.abs_src_path).parent, Path(config.docs_dir).resolve()

    def unlink(link):
        # The site has no copy of the repository. A broken link is left for strict mode to report.
        target = (folder / link[2]).resolve()
        return link[1] if target.exists() and not target.is_relative_to(docs) else link[0]

    markdown = re.sub(r"\[([^\]]*)\]\(([^)#]+)[^)]*\)", unlink, markdown)
    # In a table, a code host needs `\|` even inside a code span, where Python-Markdown shows the backslash.
    return re.sub(r"`[^`\n]*`", lambda span: span[0].replace(r"\|", "|"), markdown)
