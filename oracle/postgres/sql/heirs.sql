-- One JSON object for each table that inherits, in any schema, and each of its
-- parents. A temporary table's rows show only in the session that made it.
SELECT json_build_object(
    'Parent', i.inhparent::bigint,
    'Label', CASE n.nspname WHEN 'public' THEN c.relname::text ELSE n.nspname || '.' || c.relname END,
    'OID', c.oid::bigint,
    'Name', format('%I.%I', n.nspname, c.relname),
    'Stamp', concat(c.relfilenode, ' ', c.xmin),
    'Logged', c.relkind = 'r' AND c.relpersistence = 'p')
FROM pg_inherits i
JOIN pg_class c ON c.oid = i.inhrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE NOT c.relispartition AND c.relkind IN ('r', 'f') AND c.relpersistence <> 't'
ORDER BY c.oid
