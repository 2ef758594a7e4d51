-- A line for each view, function and enumeration in the schemas $1. Bodies are
-- digested, since they can be long and can hold secrets.
SELECT coalesce(string_agg(name || ' ' || encode(sha256(convert_to(body, 'UTF8')), 'hex'), E'\n' ORDER BY name), '')
FROM (
    SELECT 'view ' || c.oid::regclass, c.relnamespace, concat(
        (SELECT string_agg(ev_action::text, ' ' ORDER BY rulename) FROM pg_rewrite WHERE ev_class = c.oid),
        (SELECT string_agg(pg_get_triggerdef(oid), ' ' ORDER BY tgname) FROM pg_trigger WHERE tgrelid = c.oid))
    FROM pg_class c WHERE c.relkind IN ('v', 'm') AND c.oid >= 16384
    UNION ALL
    SELECT 'function ' || p.oid::regprocedure, p.pronamespace, pg_get_functiondef(p.oid)
    FROM pg_proc p WHERE p.prokind IN ('f', 'p') AND p.oid >= 16384
    UNION ALL
    SELECT 'enum ' || t.oid::regtype, t.typnamespace, string_agg(e.enumlabel, ' ' ORDER BY e.enumsortorder)
    FROM pg_type t JOIN pg_enum e ON e.enumtypid = t.oid GROUP BY t.oid, t.typnamespace
) definition (name, namespace, body)
JOIN pg_namespace n ON n.oid = namespace
WHERE n.nspname = ANY($1)
