-- One JSON object for each table in the schemas $1. A partition is described as
-- part of its highest ancestor in those schemas.
WITH RECURSIVE base_type (oid, base) AS (
    SELECT oid, oid FROM pg_type WHERE typtype <> 'd'
    UNION ALL
    SELECT t.oid, b.base FROM pg_type t JOIN base_type b ON b.oid = t.typbasetype
), family (root, oid) AS (
    SELECT c.oid, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = ANY($1)
      AND NOT (c.relispartition AND EXISTS (
          SELECT FROM pg_partition_ancestors(c.oid) up JOIN pg_class a ON a.oid = up.relid JOIN pg_namespace an ON an.oid = a.relnamespace
          WHERE a.oid <> c.oid AND an.nspname = ANY($1)))
      AND (c.relkind IN ('r', 'p', 'f') OR c.relkind = 'm' AND c.relispopulated)
    UNION ALL
    SELECT f.root, c.oid FROM family f
    JOIN pg_inherits i ON i.inhparent = f.oid JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
), parts AS (
    SELECT f.root,
        json_agg(json_build_object(
            'OID', c.oid::bigint,
            'Name', format('%I.%I', n.nspname, c.relname),
            'Stamp', concat(c.relfilenode, ' ', c.xmin),
            'Logged', c.relkind = 'p' OR c.relkind = 'r' AND c.relpersistence = 'p',
            'Keyed', c.relreplident = 'f' OR EXISTS (
                SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate
                AND (c.relreplident = 'd' OR indisreplident))
        ) ORDER BY c.oid) AS parts,
        bool_or(has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE')
            OR pg_has_role(c.relowner, 'MEMBER')) AS writable,
        string_agg(concat_ws(E'\n',
            'partition ' || c.relname || ' ' || pg_get_expr(c.relpartbound, c.oid),
            (SELECT string_agg(pg_get_constraintdef(oid), E'\n' ORDER BY conname) FROM pg_constraint WHERE conrelid = c.oid),
            (SELECT string_agg(pg_get_indexdef(indexrelid), E'\n' ORDER BY indexrelid::regclass::text) FROM pg_index WHERE indrelid = c.oid),
            (SELECT string_agg(concat(pg_get_triggerdef(oid), ' enabled ', tgenabled), E'\n' ORDER BY tgname)
                FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
            (SELECT string_agg(pg_get_ruledef(oid), E'\n' ORDER BY rulename) FROM pg_rewrite WHERE ev_class = c.oid),
            (SELECT string_agg(concat_ws(' ', 'policy', polname, pg_get_expr(polqual, c.oid), pg_get_expr(polwithcheck, c.oid)), E'\n' ORDER BY polname)
                FROM pg_policy WHERE polrelid = c.oid)
        ), E'\n' ORDER BY n.nspname, c.relname) AS definition
    FROM family f JOIN pg_class c ON c.oid = f.oid JOIN pg_namespace n ON n.oid = c.relnamespace
    GROUP BY f.root
), columns AS (
    SELECT a.attrelid AS root,
        json_agg(json_build_object(
            'Name', a.attname,
            'Type', b.base::bigint,
            'Textual', t.typcategory = 'S',
            'Readable', has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(a.attrelid, a.attnum, 'SELECT'),
            'Computed', a.attgenerated <> '',
            'Generated', a.attidentity <> '' OR fill LIKE 'nextval(%' OR a.attnum = ANY(k.conkey) AND fill ~ '^[^'']*\(|^CURRENT_'
        ) ORDER BY a.attnum) AS columns,
        json_agg(a.attname ORDER BY array_position(k.conkey, a.attnum)) FILTER (WHERE a.attnum = ANY(k.conkey)) AS key,
        string_agg(concat_ws(' ', quote_ident(a.attname), format_type(a.atttypid, a.atttypmod),
            CASE WHEN a.attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || fill), E'\n' ORDER BY a.attnum) AS definition
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid
    JOIN pg_type t ON t.oid = a.atttypid
    JOIN base_type b ON b.oid = a.atttypid
    LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p'
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    CROSS JOIN pg_get_expr(d.adbin, d.adrelid) AS fill
    WHERE a.attrelid IN (SELECT root FROM family) AND a.attnum > 0 AND NOT a.attisdropped
    GROUP BY a.attrelid
)
SELECT json_build_object(
    'OID', c.oid::bigint,
    'Schema', n.nspname,
    'Name', c.relname,
    'Kind', CASE c.relkind WHEN 'f' THEN 'foreign' ELSE 'stored' END,
    'Columns', columns.columns,
    'Key', columns.key,
    'Definition', concat_ws(E'\n', columns.definition, parts.definition),
    'Parts', parts.parts,
    'Filtered', row_security_active(c.oid),
    'Writable', parts.writable)
FROM parts
JOIN pg_class c ON c.oid = parts.root
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN columns ON columns.root = c.oid
ORDER BY n.nspname, c.relname
