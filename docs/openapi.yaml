openapi: 3.1.0
info:
  title: Tailrace
  version: "1"
  description: >-
    Everything that the console shows and does; console.md says how to turn it on. Each route is the command of its name.
    Options that are left out mean all sources, sinks or tables, and * in a table's name is a wildcard.
    Later versions may add members. For a viewer, each error's text is replaced, and parameters have no values.
security: [{ token: [] }]
paths:
  /api/session:
    get:
      summary: Whose token this is
      x-role: viewer
      responses:
        "200": { description: The token, content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/status:
    get:
      summary: The state, lag and counts of each source, table and sink, as monitoring.md explains them
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/sink"
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/text"
        - { name: max_lag, in: query, description: "For the complaints, such as 5m", schema: { type: string } }
      responses:
        "200": { description: The status, content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/table:
    get:
      summary: A table's schema versions, and its counts every 2 seconds of the last 30 minutes
      x-role: viewer
      parameters: [{ $ref: "#/components/parameters/source" }, { $ref: "#/components/parameters/oneTable" }]
      responses:
        "200": { description: Oldest first, content: { application/json: { schema: { $ref: "#/components/schemas/TablePast" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/events:
    get:
      summary: A table's or a key's latest events. One request reads up to 32 MiB of the log, and so may find none although there is a next.
      x-role: operator
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/oneTable"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/limit"
        - { name: from, in: query, description: Go back from this event, schema: { type: integer } }
      responses:
        "200": { description: Newest first; 20 by default, content: { application/json: { schema: { $ref: "#/components/schemas/Events" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/checkpoints:
    get:
      summary: Retained checkpoints, spread evenly over the events, and always the last
      x-role: viewer
      parameters: [{ name: source, in: query, required: true, schema: { type: string } }, { $ref: "#/components/parameters/limit" }]
      responses:
        "200":
          description: Oldest first; up to 100 by default
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Checkpoint" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/quarantine:
    get:
      summary: The rows that rules hold, or that targets have rejected
      x-role: operator
      parameters:
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/sink"
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/key"
        - { name: seq, in: query, description: Only the rejected version with this number, schema: { type: integer } }
        - { name: held, in: query, description: Only the rows that rules hold, schema: { type: boolean } }
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The first 100 by default
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Quarantined" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/quarantine/retry:
    post:
      summary: Try such rows again
      x-role: operator
      requestBody: { $ref: "#/components/requestBodies/Rows" }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/quarantine/drop:
    post:
      summary: Give such rows up
      x-role: operator
      requestBody: { $ref: "#/components/requestBodies/Rows" }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/replay:
    post:
      summary: Make a sink load everything after a point again. A dry run only counts it.
      x-role: operator
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [source, sink, from]
              properties:
                source: { type: string }
                sink: { type: string }
                table: { type: string }
                from: { type: [integer, string], description: "An event's number, or a time with its zone" }
                dry_run: { type: boolean }
                wait: { type: boolean }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/verify:
    post:
      summary: Compare targets with their sources
      x-role: operator
      requestBody:
        content:
          application/json:
            schema: { allOf: [{ $ref: "#/components/schemas/Scope" }, { type: object, properties: { repair: { type: boolean } } }] }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/resync:
    post:
      summary: Read tables again, and emit only the differences
      x-role: operator
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [table]
              properties: { source: { type: string }, table: { type: string }, allow_deletes: { type: boolean } }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/pause:
    post:
      summary: Hold a table or a sink, or else all sinks
      x-role: operator
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Scope" } } } }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/resume:
    post:
      summary: Release a table or a sink, or else everything
      x-role: operator
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Scope"
                - { type: object, properties: { sinks_only: { type: boolean, description: Leave the tables paused } } }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/jobs:
    get:
      summary: The jobs and flows that the configuration names. Below, a flow is a job with the one entry `flow`.
      x-role: viewer
      responses:
        "200":
          description: Each with its last run
          content:
            application/json:
              schema: { type: object, required: [jobs], properties: { jobs: { type: array, items: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/jobs/{job}/plan:
    parameters: [{ $ref: "#/components/parameters/job" }]
    get:
      summary: Its graph, as its file has it now
      x-role: viewer
      responses:
        "200": { description: By priority, content: { application/json: { schema: { $ref: "#/components/schemas/Plan" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/jobs/{job}/runs:
    parameters: [{ $ref: "#/components/parameters/job" }]
    get:
      summary: The runs that are kept
      x-role: viewer
      parameters: [{ $ref: "#/components/parameters/text" }]
      responses:
        "200":
          description: Oldest first, without their entries
          content:
            application/json:
              schema: { type: object, required: [runs], properties: { runs: { type: array, items: { $ref: "#/components/schemas/Run" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/jobs/{job}/runs/{run}:
    parameters:
      - $ref: "#/components/parameters/job"
      - { name: run, in: path, required: true, description: A number or `last`, schema: { type: string } }
    get:
      summary: One run, also while it goes on
      x-role: viewer
      parameters: [{ $ref: "#/components/parameters/text" }]
      responses:
        "200": { description: With its entries, content: { application/json: { schema: { $ref: "#/components/schemas/Run" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/jobs/{job}/run:
    parameters: [{ $ref: "#/components/parameters/job" }]
    post:
      summary: Start a run, and return its number
      x-role: operator
      requestBody: { $ref: "#/components/requestBodies/Parameters" }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/jobs/{job}/resume:
    parameters: [{ $ref: "#/components/parameters/job" }]
    post:
      summary: Go on with the last run, and return its number
      x-role: operator
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                parameters: { type: object, additionalProperties: { type: string } }
                run: { $ref: "#/components/schemas/LastRun" }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
  /api/jobs/{job}/cancel:
    parameters: [{ $ref: "#/components/parameters/job" }]
    post:
      summary: End the running one, and wait for that. It is refused if the run ends by itself first.
      x-role: operator
      requestBody: { content: { application/json: { schema: { type: object, properties: { run: { $ref: "#/components/schemas/LastRun" } } } } } }
      responses: { "200": { $ref: "#/components/responses/Done" }, default: { $ref: "#/components/responses/Refusal" } }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: From `tailrace token add`. A route's x-role is the least that it needs. }
  parameters:
    source: { name: source, in: query, schema: { type: string } }
    sink: { name: sink, in: query, schema: { type: string } }
    table: { name: table, in: query, schema: { type: string } }
    oneTable: { name: table, in: query, required: true, schema: { type: string } }
    key: { name: key, in: query, description: 'A JSON object of key values, such as {"id": 7}', schema: { type: string } }
    limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000 } }
    text: { name: text, in: query, description: Answer with the plain text that the command prints, schema: { type: boolean } }
    job: { name: job, in: path, required: true, schema: { type: string } }
  requestBodies:
    Rows:
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Scope"
              - type: object
                properties:
                  key: { type: string, description: A JSON object of key values }
                  seq: { type: integer, description: Only the rejected version with this number }
                  held: { type: boolean, description: Only the rows that rules hold }
    Parameters:
      content:
        application/json:
          schema: { type: object, properties: { parameters: { type: object, additionalProperties: { type: string } } } }
  responses:
    Done: { description: The command has run, content: { application/json: { schema: { $ref: "#/components/schemas/Done" } } } }
    Refusal:
      description: >-
        400 for an unfit request, 401 without a known token, 403 for the wrong role or from another site, 404 for no such route,
        409 if a person must act first, and 503 if it may work later. A body past 64 KiB gets 413, in plain text.
      content: { application/json: { schema: { $ref: "#/components/schemas/Refusal" } } }
  schemas:
    Refusal: { type: object, required: [error, hint], properties: { error: { type: string }, hint: { type: string } } }
    Session: { type: object, required: [name, role], properties: { name: { type: string }, role: { enum: [viewer, operator] } } }
    Scope: { type: object, properties: { source: { type: string }, sink: { type: string }, table: { type: string } } }
    Counts:
      type: object
      required: [identical, changed, new, deleted]
      properties: { identical: { type: integer }, changed: { type: integer }, new: { type: integer }, deleted: { type: integer } }
    TableCounts:
      allOf:
        - $ref: "#/components/schemas/Counts"
        - type: object
          required: [source, table]
          properties:
            source: { type: string }
            table: { type: string }
            healed: { type: integer }
            sink: { type: string, description: This and the next three are of verify }
            in_flight: { type: integer }
            missing_columns: { type: array, items: { type: string } }
            repaired: { type: boolean }
    Done:
      type: object
      required: [status, messages, result]
      properties:
        status: { type: integer, description: "The command's exit status: 0, 1 for a failure, or 3 for differences" }
        partial: { type: boolean, description: "Only there if less has happened than was asked for, even if nothing has failed. The messages say what." }
        messages: { type: string }
        result:
          type: [object, "null"]
          properties:
            tables: { type: array, items: { $ref: "#/components/schemas/TableCounts" } }
            run: { type: integer }
            passed_over:
              type: array
              description: What verify has not compared
              items:
                type: object
                required: [source, table, sink, what]
                properties:
                  source: { type: string }
                  table: { type: [string, "null"] }
                  sink: { type: [string, "null"] }
                  what: { type: string }
    Condition:
      type: object
      required: [source, state, lag_seconds, last_error, last_error_time]
      properties:
        source: { type: string }
        state: { enum: [running, starting, error, full, loading, scanning, waiting, paused, stopped] }
        lag_seconds: { type: number }
        last_error: { type: [string, "null"] }
        last_error_time: { type: [string, "null"] }
    SourceStatus:
      allOf:
        - $ref: "#/components/schemas/Condition"
        - type: object
          required: [seq, source_log_bytes, stream_bytes, disk_bytes, warnings]
          properties:
            seq: { type: integer }
            source_log_bytes: { type: [integer, "null"] }
            stream_bytes: { type: integer }
            disk_bytes: { type: integer }
            warnings: { type: array, items: { type: string } }
    TableStatus:
      allOf:
        - $ref: "#/components/schemas/Condition"
        - $ref: "#/components/schemas/TableCounts"
        - type: object
          required: [rows, quarantined, rule_failures, capture, sinks, scan]
          properties:
            rows: { type: integer }
            quarantined: { type: integer }
            rule_failures: { type: object, additionalProperties: { type: integer } }
            capture: { type: string }
            sinks: { type: array, items: { type: string } }
            scan:
              type: [object, "null"]
              required: [rows, estimated_rows]
              properties: { rows: { type: integer }, estimated_rows: { type: [integer, "null"] } }
    SinkStatus:
      allOf:
        - $ref: "#/components/schemas/Condition"
        - $ref: "#/components/schemas/Counts"
        - type: object
          required: [sink, seq, waiting, quarantined, zero_dates, unfit_values, held, warnings]
          properties:
            warnings: { type: array, items: { type: string } }
            sink: { type: string }
            seq: { type: integer }
            waiting: { type: integer }
            quarantined: { type: integer }
            zero_dates: { type: integer, description: The zero dates that became NULL. }
            unfit_values: { type: integer, description: The values that the option of this name has replaced. }
            held:
              type: array
              items:
                type: object
                required: [table, state, error, waiting]
                properties:
                  table: { type: string }
                  state: { enum: [error, paused, catching_up] }
                  error: { type: [string, "null"] }
                  waiting: { type: integer, description: Its events that the sink has loaded past. The sink's own count includes them. }
    Status:
      type: object
      required: [state, sources, tables, sinks, complaints]
      properties:
        state: { enum: [running, stopped] }
        sources: { type: array, items: { $ref: "#/components/schemas/SourceStatus" } }
        tables: { type: array, items: { $ref: "#/components/schemas/TableStatus" } }
        sinks: { type: array, items: { $ref: "#/components/schemas/SinkStatus" } }
        complaints: { type: array, items: { type: string }, description: Why it is unhealthy }
    TablePast:
      type: object
      required: [schemas, activity]
      properties:
        schemas:
          type: array
          items:
            type: object
            required: [columns, key, change]
            properties:
              columns:
                type: array
                items: { type: object, required: [name, type], properties: { name: { type: string }, type: { type: string } } }
              key: { type: array, items: { type: string } }
              change: { type: [string, "null"] }
        activity:
          type: array
          items: { allOf: [{ $ref: "#/components/schemas/Counts" }, { type: object, required: [time], properties: { time: { type: string } } }] }
    Row: { type: [object, "null"], additionalProperties: true, description: Its values are spelt as in events.md }
    Event:
      type: object
      required: [seq, label, key, before, after, time, scan, too_large]
      properties:
        seq: { type: integer }
        source: { type: string }
        table: { type: string }
        label: { enum: [identical, changed, new, deleted, reset] }
        key: { $ref: "#/components/schemas/Row" }
        before: { $ref: "#/components/schemas/Row" }
        after: { $ref: "#/components/schemas/Row" }
        time: { type: string }
        position: { type: [string, "null"] }
        tx: { type: [string, "null"] }
        scan: { type: boolean }
        too_large: { type: boolean, description: "Its rows take more than 256 KiB, and are left out" }
    Events:
      type: object
      required: [events, next]
      properties:
        events: { type: array, items: { $ref: "#/components/schemas/Event" } }
        next: { type: [integer, "null"], description: The `from` for older ones }
    Checkpoint:
      type: object
      required: [seq, time, position]
      properties: { seq: { type: integer }, time: { type: string }, position: { type: [string, "null"] } }
    Quarantined:
      type: object
      description: An event, a held row with its rules, or a topic's record with its position, key and value
      required: [source, sink, key, error]
      properties:
        source: { type: string }
        sink: { type: [string, "null"], description: Null if a rule holds it }
        table: { type: string }
        seq: { type: integer, description: Of an event }
        label: { type: string }
        key: {}
        before: { $ref: "#/components/schemas/Row" }
        after: { $ref: "#/components/schemas/Row" }
        value: {}
        position: { type: [string, "null"] }
        rules: { type: array, items: { type: string } }
        error: { type: string }
    LastRun: { type: integer, description: The request is refused unless this is the number of the last run }
    RunState: { enum: [running, succeeded, failed, "false", skipped, blocked, cancelled, interrupted] }
    Step:
      type: object
      required: [step, kind, from, in, out, errors]
      properties:
        step: { type: string }
        kind: { type: string }
        from: { type: array, items: { type: string } }
        in: { type: integer }
        out: { type: integer }
        errors: { type: integer }
    Plan:
      type: object
      required: [entries, steps]
      properties:
        steps: { type: array, items: { $ref: "#/components/schemas/Step" }, description: Of a flow }
        entries: { type: array, items: { $ref: "#/components/schemas/PlanEntry" } }
    PlanEntry:
      type: object
      required: [entry, kind, priority, hops]
      properties:
        entry: { type: string }
        kind: { type: string }
        priority: { type: integer }
        hops:
          type: array
          items: { type: object, required: [from, "on"], properties: { from: { type: string }, "on": { enum: [success, failure, always, one_of] } } }
    RunAttempt:
      type: object
      required: [start, state, started, ended, seconds, count, error, steps]
      properties:
        start: { type: integer, description: "Which of the run's `starts` made it, from 1" }
        state: { $ref: "#/components/schemas/RunState" }
        started: { type: string }
        ended: { type: [string, "null"] }
        seconds: { type: number }
        count: { type: integer }
        error: { type: [string, "null"] }
        steps: { type: array, items: { $ref: "#/components/schemas/Step" } }
    RunStart:
      type: object
      description: The start of a run or a resume of it, and how that ended
      required: [start, state, cause, user, started, ended, seconds, mode, error, parameters]
      properties:
        start: { type: integer, description: From 1 }
        state: { $ref: "#/components/schemas/RunState" }
        cause: { type: [string, "null"], description: Null if it was not recorded }
        user: { type: [string, "null"], description: The account that gave the command }
        started: { type: [string, "null"] }
        ended: { type: [string, "null"] }
        seconds: { type: number }
        mode: { type: [string, "null"], description: That of `--mode` }
        error: { type: [string, "null"] }
        parameters: { type: object, additionalProperties: { type: [string, "null"] }, description: Null for a secret }
        graph:
          type: [array, "null"]
          items: { $ref: "#/components/schemas/PlanEntry" }
          description: The graph that it ran, or null if that was not recorded. It comes with the run's entries.
    RunEntry:
      type: object
      required: [entry, state, started, ended, seconds, attempts, history, count, rows, error, steps]
      properties:
        entry: { type: string }
        state: { $ref: "#/components/schemas/RunState" }
        started: { type: [string, "null"] }
        ended: { type: [string, "null"] }
        seconds: { type: number, description: Of all its attempts }
        attempts: { type: integer }
        history: { type: array, items: { $ref: "#/components/schemas/RunAttempt" }, description: "Every attempt, oldest first" }
        count: { type: integer }
        rows: { type: [integer, "null"] }
        error: { type: [string, "null"] }
        steps: { type: array, items: { $ref: "#/components/schemas/Step" }, description: "Of a flow, as it was optimised" }
    Run:
      type: object
      required: [run, state, cause, started, ended, seconds, error, parameters, starts]
      properties:
        run: { type: integer }
        state: { $ref: "#/components/schemas/RunState" }
        cause: { type: string }
        started: { type: string }
        ended: { type: [string, "null"] }
        error: { type: [string, "null"] }
        parameters: { type: object, additionalProperties: { type: [string, "null"] }, description: "Those of its latest start, with null for a secret" }
        seconds: { type: number, description: Without the wait before a resume }
        starts: { type: array, items: { $ref: "#/components/schemas/RunStart" }, description: "Its start, and then each resume" }
        entries: { type: array, items: { $ref: "#/components/schemas/RunEntry" } }
    Job:
      type: object
      required: [job, kind, next, on_change, parameters, last, failure]
      properties:
        job: { type: string }
        kind: { enum: [job, flow] }
        next: { type: [string, "null"] }
        on_change: { type: array, items: { type: string } }
        parameters:
          type: array
          items:
            type: object
            required: [name, needed, secret, default]
            properties: { name: { type: string }, needed: { type: boolean }, secret: { type: boolean }, default: { type: [string, "null"] } }
        last: { oneOf: [{ $ref: "#/components/schemas/Run" }, { type: "null" }] }
        failure:
          type: [object, "null"]
          description: Set if the last run that is over has failed or was interrupted, also while the next one runs
          required: [run, error]
          properties: { run: { type: integer }, error: { type: string } }
