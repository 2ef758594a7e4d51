-- The oracle's role may read everything except credentials, and write nothing.
GRANT SELECT ON ALL TABLES IN SCHEMA public TO auditor;
REVOKE SELECT ON authtoken_token, auth_user FROM auditor;
GRANT SELECT (id, username, first_name, last_name, email, is_superuser, is_staff, is_active, last_login, date_joined)
    ON auth_user TO auditor;
