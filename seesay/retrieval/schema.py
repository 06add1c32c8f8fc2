"""The index's tables, as the steps that lead from each format to the next. docs/formats.md describes them."""

from seesay.errors import SeesayError
from seesay.retrieval.database import Database

CHANGES_KEPT = 20_000
_APPLICATION_ID = int.from_bytes(b"Ssay")
_NOTE_CONTENT = "INSERT INTO changes (region) SELECT id FROM regions WHERE content = {}.content"

STEPS = (
    (
        """CREATE TABLE photos (
            path BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime_ns INTEGER NOT NULL, content BLOB NOT NULL
        ) WITHOUT ROWID""",
        "CREATE INDEX photos_by_content ON photos (content)",
        "CREATE TABLE detectors (fingerprint TEXT PRIMARY KEY, encoder TEXT NOT NULL)",
        """CREATE TABLE regions (
            id INTEGER PRIMARY KEY AUTOINCREMENT, detector TEXT NOT NULL, content BLOB NOT NULL, record BLOB NOT NULL,
            UNIQUE (content, detector)
        )""",
        "CREATE TABLE about AS SELECT lower(hex(randomblob(8))) AS identity",
        f"PRAGMA application_id = {_APPLICATION_ID}",
    ),
    (
        "ALTER TABLE photos RENAME TO undated",
        """CREATE TABLE photos (
            id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, size INTEGER NOT NULL,
            mtime_ns INTEGER NOT NULL, content BLOB NOT NULL, taken TEXT NOT NULL
        )""",
        # No file has size -1, so the next run reads each one's date.
        """INSERT INTO photos SELECT NULL, path, -1, mtime_ns, content,
            datetime(mtime_ns / 1000000000, 'unixepoch', 'localtime') FROM undated""",
        "DROP TABLE undated",
        "CREATE INDEX photos_by_content ON photos (content)",
        "CREATE INDEX photos_by_date ON photos (taken, content)",
        "DELETE FROM regions WHERE id IN (SELECT id FROM regions WHERE content NOT IN (SELECT content FROM photos))",
        "CREATE INDEX regions_by_detector ON regions (detector)",
        "CREATE TABLE spare (content BLOB PRIMARY KEY, path BLOB NOT NULL, until REAL NOT NULL) WITHOUT ROWID",
        "CREATE TABLE roots (path BLOB PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE mounts (path BLOB PRIMARY KEY) WITHOUT ROWID",
        "ALTER TABLE about ADD COLUMN generation INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE changes (number INTEGER PRIMARY KEY, region INTEGER NOT NULL)",
        f"CREATE TRIGGER photo_added AFTER INSERT ON photos BEGIN {_NOTE_CONTENT.format('NEW')}; END",
        f"CREATE TRIGGER photo_dated AFTER UPDATE ON photos BEGIN {_NOTE_CONTENT.format('NEW')}; END",
        f"CREATE TRIGGER photo_removed AFTER DELETE ON photos BEGIN {_NOTE_CONTENT.format('OLD')}; END",
        "CREATE TRIGGER regions_added AFTER INSERT ON regions BEGIN INSERT INTO changes VALUES (NULL, NEW.id); END",
        "CREATE TRIGGER regions_removed AFTER DELETE ON regions BEGIN INSERT INTO changes VALUES (NULL, OLD.id); END",
        f"""CREATE TRIGGER change_noted AFTER INSERT ON changes BEGIN
            DELETE FROM changes WHERE number <= NEW.number - {CHANGES_KEPT};
        END""",
    ),
)
INDEX_FORMAT = len(STEPS)


def bring_up_to_date(database: Database) -> None:
    """A blank file is format 0. All the steps are one transaction, so a crash leaves the format that was there."""
    with database.reading():
        if _format_of(database) == INDEX_FORMAT:
            return
    with database.writing():
        for step in STEPS[_format_of(database) :]:
            for statement in step:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {INDEX_FORMAT}")


def _format_of(database: Database) -> int:
    if not database.value("SELECT count(*) FROM sqlite_master"):
        return 0
    if database.value("PRAGMA application_id") != _APPLICATION_ID:
        raise SeesayError(f"{database.file} is not a seesay index; choose another --index")
    if (found := database.value("PRAGMA user_version")) > INDEX_FORMAT:
        raise SeesayError(
            f"{database.file.parent} was made by a newer seesay; upgrade seesay, or choose another --index"
        )
    return found
