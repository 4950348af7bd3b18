commands:
  inputs: [composer.json, composer.lock]
  toolchains: {php: 8}
  install: php -r 'readfile("https://getcomposer.org/installer");' | php && php composer.phar install
  test: vendor/bin/phpunit --log-junit $JUNIT_REPORT
  protected: [phpunit.xml, phpunit.xml.dist]
  canary:
    file: tests/NAMETest.php
    content: |
      <?php
      class NAMETest extends PHPUnit\Framework\TestCase {
          public function testNAME(): void { $this->assertSame(1, 2); }
      }
