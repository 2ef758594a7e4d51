-- The functions, operators and casts whose reads the planner cannot see. A cast
-- that may be applied without being written has an empty spelling.
WITH opaque_function AS (
    SELECT oid, proname FROM pg_proc
    WHERE CASE
        -- Of PostgreSQL's own, these run queries given as text, or read files, sequences or the server's state.
        WHEN oid < 16384 AND pronamespace = 'pg_catalog'::regnamespace
            THEN provolatile = 'v' OR provolatile = 's' AND proname ~ '^pg_|_to_xml'
        -- Nothing stops SQL or a procedural language from reading tables, even if declared immutable.
        ELSE provolatile <> 'i' OR prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
    END
), spelling (text) AS (
    SELECT proname::text FROM opaque_function
    UNION
    SELECT p.proname::text FROM pg_aggregate a JOIN pg_proc p ON p.oid = a.aggfnoid
    WHERE ARRAY[aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[]
        && ARRAY(SELECT oid FROM opaque_function)
)
SELECT ARRAY(SELECT text FROM spelling),
    ARRAY(SELECT DISTINCT oprname::text FROM pg_operator WHERE oprcode::oid IN (SELECT oid FROM opaque_function)),
    ARRAY(SELECT CASE castcontext WHEN 'e' THEN '::' || format_type(casttarget, -1) ELSE '' END
        FROM pg_cast WHERE oid >= 16384 AND castfunc IN (SELECT oid FROM opaque_function))
