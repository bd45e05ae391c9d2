"""The schema. Entry n takes a store from version n to n + 1; a released entry never changes.

PostgreSQL gets the same text, with its own names for the types.
"""

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        graph TEXT NOT NULL,
        conversation TEXT NOT NULL,
        kind TEXT NOT NULL,
        status TEXT NOT NULL,
        owner TEXT,
        stop INTEGER NOT NULL DEFAULT 0,
        ordered INTEGER NOT NULL DEFAULT 0,
        created REAL NOT NULL,
        ended REAL,
        retry_before REAL NOT NULL DEFAULT 0,
        plan TEXT,
        budget TEXT,
        error TEXT
    );
    CREATE INDEX runs_of_graph ON runs (graph, conversation, key);
    CREATE INDEX runs_unfinished ON runs (status, key) WHERE ended IS NULL;

    CREATE TABLE steps (
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        position INTEGER NOT NULL,
        type TEXT NOT NULL,
        status TEXT NOT NULL,
        risky INTEGER NOT NULL,
        attempts INTEGER NOT NULL,
        handled INTEGER NOT NULL,
        started REAL,
        ended REAL,
        inputs TEXT,
        settings TEXT,
        outputs TEXT,
        error TEXT,
        state TEXT,
        fingerprint TEXT,
        origin INTEGER,
        PRIMARY KEY (run, path)
    ) WITHOUT ROWID;

    CREATE TABLE events (
        run INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        time REAL NOT NULL,
        kind TEXT NOT NULL,
        path TEXT NOT NULL,
        label TEXT NOT NULL,
        text TEXT,
        position INTEGER,
        PRIMARY KEY (run, seq)
    ) WITHOUT ROWID;

    CREATE TABLE spending (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        time REAL NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        calls INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL
    );
    CREATE INDEX spending_of_run ON spending (run);
    CREATE INDEX spending_of_step ON spending (run, path);
    CREATE INDEX steps_failed ON steps (ended) WHERE status = 'failed';
    CREATE TABLE traced (run INTEGER PRIMARY KEY, ended REAL NOT NULL);

    CREATE TABLE renewals (
        account TEXT NOT NULL PRIMARY KEY,
        number INTEGER NOT NULL,
        dollars REAL NOT NULL,
        tokens REAL NOT NULL,
        unpriced REAL NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE allowances (
        graph TEXT NOT NULL,
        conversation TEXT NOT NULL,
        node TEXT NOT NULL,
        digest TEXT NOT NULL,
        call TEXT NOT NULL,
        PRIMARY KEY (graph, conversation, node, digest)
    ) WITHOUT ROWID;

    CREATE TABLE payloads (hash TEXT NOT NULL PRIMARY KEY, body BLOB);

    CREATE TABLE requests (
        id TEXT NOT NULL PRIMARY KEY,
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        key TEXT NOT NULL,
        kind TEXT NOT NULL,
        audience TEXT NOT NULL,
        question TEXT NOT NULL,
        choices TEXT NOT NULL,
        message TEXT NOT NULL,
        status TEXT NOT NULL,
        answer TEXT,
        created REAL NOT NULL,
        expires REAL,
        UNIQUE (run, path, key)
    );
    CREATE INDEX requests_pending ON requests (created) WHERE status = 'pending';

    CREATE TABLE memory (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        graph TEXT NOT NULL,
        conversation TEXT NOT NULL,
        node TEXT NOT NULL,
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        role TEXT NOT NULL,
        message TEXT NOT NULL,
        created REAL NOT NULL
    );
    CREATE INDEX memory_of_node ON memory (graph, conversation, node, id);
    CREATE INDEX memory_of_step ON memory (run, path);

    CREATE TABLE held_inputs (
        id INTEGER PRIMARY KEY,
        graph TEXT NOT NULL,
        conversation TEXT NOT NULL,
        node TEXT NOT NULL,
        port INTEGER NOT NULL,
        message TEXT NOT NULL,
        run INTEGER NOT NULL,
        taken_by INTEGER,
        UNIQUE (run, node, port)
    );
    CREATE INDEX held_inputs_of_node ON held_inputs (graph, conversation, node, taken_by, port, id);

    CREATE INDEX runs_queued ON runs (graph, key) WHERE status = 'queued' AND owner IS NULL AND plan IS NOT NULL;

    CREATE TABLE causes (
        run INTEGER PRIMARY KEY,
        lane TEXT,
        no_history INTEGER NOT NULL DEFAULT 0,
        trail TEXT NOT NULL DEFAULT '[]',
        root INTEGER,
        in_cycle INTEGER NOT NULL DEFAULT 0,
        crashes INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX causes_in_cycles ON causes (root) WHERE in_cycle = 1;

    CREATE TABLE handovers (
        run INTEGER PRIMARY KEY,
        workflow TEXT NOT NULL,
        lane TEXT NOT NULL,
        turn TEXT,
        taken REAL NOT NULL DEFAULT 0
    );
    CREATE INDEX handovers_active ON handovers (run) WHERE turn IS NOT NULL;

    CREATE TABLE started_graphs (
        graph TEXT NOT NULL PRIMARY KEY,
        path TEXT NOT NULL,
        plan TEXT NOT NULL,
        digest TEXT NOT NULL,
        rejected TEXT,
        error TEXT
    ) WITHOUT ROWID;

    CREATE TABLE triggers (
        graph TEXT NOT NULL,
        node TEXT NOT NULL,
        type TEXT NOT NULL,
        token TEXT NOT NULL,
        event TEXT,
        paused INTEGER NOT NULL,
        next REAL,
        fired INTEGER NOT NULL,
        missed INTEGER NOT NULL,
        settings TEXT NOT NULL,
        misses TEXT NOT NULL,
        PRIMARY KEY (graph, node)
    ) WITHOUT ROWID;

    CREATE TABLE devices (
        id TEXT NOT NULL PRIMARY KEY,
        name TEXT NOT NULL,
        created REAL NOT NULL,
        hash TEXT UNIQUE
    ) WITHOUT ROWID;
    CREATE TABLE pairing_codes (hash TEXT NOT NULL PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
    CREATE TABLE remotes (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        url TEXT UNIQUE,
        token TEXT NOT NULL
    );
    CREATE TABLE shares (
        id TEXT NOT NULL PRIMARY KEY,
        app TEXT NOT NULL,
        per_minute INTEGER NOT NULL,
        created REAL NOT NULL,
        secret TEXT NOT NULL,
        hash TEXT NOT NULL UNIQUE
    ) WITHOUT ROWID;

    CREATE INDEX requests_pausing ON requests (run) WHERE status = 'pending' AND kind = 'pause';

    CREATE TABLE run_context (
        run INTEGER NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (run, key)
    ) WITHOUT ROWID;

    CREATE TABLE coding_tasks (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        status TEXT NOT NULL,
        state TEXT NOT NULL,
        UNIQUE (run, path)
    );

    CREATE TABLE coding_slots (
        number INTEGER PRIMARY KEY,
        task TEXT NOT NULL UNIQUE,
        run INTEGER NOT NULL,
        owner TEXT NOT NULL,
        priority INTEGER NOT NULL,
        held INTEGER NOT NULL
    );

    CREATE TABLE channel_accounts (
        account TEXT PRIMARY KEY,
        identity TEXT,
        cursor TEXT,
        error TEXT,
        refused TEXT
    ) WITHOUT ROWID;
    CREATE TABLE channel_senders (
        number INTEGER PRIMARY KEY,
        account TEXT NOT NULL,
        sender TEXT NOT NULL,
        approves INTEGER NOT NULL,
        UNIQUE (account, sender)
    );
    CREATE TABLE channel_codes (
        hash TEXT NOT NULL PRIMARY KEY,
        account TEXT,
        approves INTEGER,
        expires REAL
    ) WITHOUT ROWID;
    CREATE TABLE channel_paces (lane TEXT NOT NULL PRIMARY KEY, last REAL NOT NULL) WITHOUT ROWID;
    CREATE TABLE channel_chats (
        account TEXT NOT NULL,
        chat TEXT NOT NULL,
        context TEXT NOT NULL,
        receiver TEXT NOT NULL,
        seen REAL NOT NULL,
        PRIMARY KEY (account, chat)
    ) WITHOUT ROWID;
    CREATE TABLE channel_inbox (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        account TEXT NOT NULL,
        id TEXT NOT NULL,
        chat TEXT NOT NULL,
        body TEXT,
        received REAL NOT NULL,
        UNIQUE (account, id)
    );
    CREATE INDEX channel_inbox_waiting ON channel_inbox (account, chat, key) WHERE body IS NOT NULL;
    CREATE INDEX channel_inbox_by_age ON channel_inbox (received);

    CREATE TABLE outbox (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        occasion TEXT NOT NULL,
        account TEXT NOT NULL,
        chat TEXT NOT NULL,
        kind TEXT NOT NULL,
        subject TEXT NOT NULL,
        text TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'pending',
        created REAL NOT NULL,
        due REAL NOT NULL,
        tried REAL,
        tries INTEGER NOT NULL DEFAULT 0,
        parts_sent INTEGER NOT NULL DEFAULT 0,
        error TEXT NOT NULL DEFAULT '',
        UNIQUE (occasion, account, chat)
    );
    CREATE INDEX outbox_pending ON outbox (account, chat, key) WHERE status = 'pending';
    CREATE INDEX outbox_of_subject ON outbox (subject);
    CREATE INDEX outbox_by_age ON outbox (created);

    CREATE TABLE pins (
        graph TEXT NOT NULL,
        conversation TEXT NOT NULL,
        node TEXT NOT NULL,
        run INTEGER NOT NULL,
        PRIMARY KEY (graph, conversation, node)
    ) WITHOUT ROWID
    """,
)
