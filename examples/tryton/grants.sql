-- The oracle's role may read everything except credentials, and write nothing.
GRANT SELECT ON ALL TABLES IN SCHEMA public TO auditor;
REVOKE SELECT ON ir_session, res_user, res_user_application, res_user_device, res_user_login_attempt FROM auditor;
GRANT SELECT (id, login, name, email, active, language, menu, signature, company, company_filter, employee, warehouse,
    create_uid, create_date, write_uid, write_date) ON res_user TO auditor;
