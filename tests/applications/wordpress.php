<?php
// Installs WordPress, or does what its users do. It stands in for wp-config.php and the web server.

[, $code, $folder, $host, $database, $test_step] = $argv;
define('ABSPATH', "$code/");
define('WP_CONTENT_DIR', "$folder/content");
define('DB_HOST', $host);
define('DB_NAME', $database);
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('WP_SITEURL', 'http://127.0.0.1');
define('DISABLE_WP_CRON', true);
define('WP_INSTALLING', $test_step === 'install');
$_SERVER['HTTP_HOST'] = '127.0.0.1';
$table_prefix = 'wp_';
$wp_filter = [
    'pre_http_request' => [10 => [['function' => fn() => new WP_Error('offline'), 'accepted_args' => 0]]],
    'pre_wp_mail' => [10 => [['function' => fn() => true, 'accepted_args' => 0]]],
];
require ABSPATH . 'wp-settings.php';

if ($test_step === 'install') {
    require ABSPATH . 'wp-admin/includes/upgrade.php';
    wp_install('Blog', 'admin', 'admin@example.org', false, '', 'a long phrase');
    wp_insert_post(['post_title' => 'An early draft']);
} else {
    $post = wp_insert_post(['post_title' => 'Grüße 🌊', 'post_status' => 'publish', 'tags_input' => ['a', 'b']]);
    wp_update_post(['ID' => $post, 'post_content' => 'Revised']);
    wp_insert_comment(['comment_post_ID' => $post, 'comment_content' => 'First']);
    wp_insert_post(['post_title' => 'A late draft']);
    wp_create_user('ada', 'another phrase', 'ada@example.org');
    wp_delete_post(1, true);
}
